"""Each kernel against a plain numpy statement of its mathematics."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from embeddings.trainers.gpu import glove as gpu_glove
from embeddings.trainers.gpu import skipgram as gpu_skipgram
from embeddings.trainers.kernels import glove, noise, sampling, skipgram
from embeddings.trainers.rows import aligned_rows, remove_padding, scatter_rows


def random_matrix(rows, seed):
    return np.random.default_rng(seed).normal(0, 0.2, (rows, 48)).astype(np.float32)


def one_run(centre, examples):
    return sampling.Runs(
        np.array([[centre, 0, len(examples)]], np.int32), np.array(examples, np.int32)
    )


def test_rows_start_on_cache_lines():
    matrix = aligned_rows(3, 300)
    assert matrix.shape == (3, 304)
    assert matrix.ctypes.data % 64 == 0


@given(
    st.lists(st.floats(0, 100), min_size=1, max_size=30).filter(lambda weights: sum(weights) > 1)
)
def test_an_alias_table_holds_exactly_its_distribution(weights):
    words = np.arange(len(weights))[::-1].copy()
    probabilities, table = noise.alias_table(words, np.array(weights))
    mass = np.bincount(table.ravel(), np.c_[probabilities, 1 - probabilities].ravel())[words]
    np.testing.assert_allclose(mass / len(weights), np.array(weights) / sum(weights), atol=1e-6)


def test_subsampling_is_exact_on_average():
    a, b = np.zeros(50_000, np.int32), np.ones(50_000, np.int32)
    repeats = sampling.draw_repeats(a, b, np.full(50_000, 9), np.array([0.5, 0.3]), 1)
    assert repeats.mean() == pytest.approx(9 * 0.5 * 0.3, abs=0.01)


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 3), st.integers(4, 7)), st.integers(0, 20), min_size=2
    ),
    st.integers(1, 9),
)
def test_runs_hold_each_pair_in_both_directions_and_keep_to_their_groups(repeats, count):
    columns = np.array([(*pair, n, n) for pair, n in repeats.items()], np.int32).T
    shards = [sampling.SampledPairs(*columns[:, first::2].copy()) for first in (0, 1)]
    found = Counter()
    rng = np.random.default_rng(0)
    owners, groups = sampling.assign_groups(8, 2, rng), sampling.assign_groups(8, count, rng)
    for centres in (np.flatnonzero(owners == 0), np.flatnonzero(owners == 1)):
        for number, runs in enumerate(sampling.arrange_runs(shards, centres, groups, 4, 1)):
            assert set(runs.spans[:, 0]) <= set(centres)
            assert set(groups[runs.examples[:, 0]]) <= {number}
            for centre, start, end in runs.spans:
                assert 0 < end - start <= 4
                found.update((centre, *example) for example in runs.examples[start:end])
    assert found == {(*way, n): n for pair, n in repeats.items() for way in (pair, pair[::-1]) if n}


def noise_of_one_word(word, words, draws, weight):
    return noise.Noise(*noise.alias_table(np.arange(words), np.eye(words)[word]), draws, weight)


@pytest.mark.parametrize("spread_of_scores", [1, 8])
def test_the_skipgram_kernel_is_gradient_descent_on_the_mean_of_a_words_rows(spread_of_scores):
    inputs, outputs = (spread_of_scores * random_matrix(rows, rows) for rows in (4, 3))
    expected_inputs, expected_outputs = inputs.astype(float), outputs.astype(float)
    rows, rate, expected_loss = [0, 2, 3], 0.1, 0
    terms = [term for context in (1, 0) for term in ((context, 1), (2, -2.5), (2, -2.5))]
    for group in (terms[:4], terms[4:]):
        targets, weights = map(np.array, zip(*group, strict=True))
        hidden = expected_inputs[rows].mean(axis=0)
        margins = np.sign(weights) * (expected_outputs[targets] @ hidden)
        expected_loss += abs(weights) @ np.logaddexp(0, -margins)
        for target, step in zip(targets, rate * weights / (1 + np.exp(margins)), strict=True):
            expected_inputs[rows] += step * expected_outputs[target]
            expected_outputs[target] += step * hidden

    weights = skipgram.Weights(inputs, outputs, np.array([0, 3]), np.array(rows, np.uint32))
    runs = one_run(0, [(1, 1), (0, 1)])
    loss = skipgram.train_runs(weights, runs, noise_of_one_word(2, 3, 2, 2.5), (rate, rate), 0)
    assert loss == pytest.approx(expected_loss, rel=5e-3)  # the sigmoid comes from a table
    np.testing.assert_allclose(inputs, expected_inputs, atol=1e-3 * spread_of_scores)
    np.testing.assert_allclose(outputs, expected_outputs, atol=1e-3 * spread_of_scores)


@given(st.integers(1, 40), st.sets(st.integers(0, 29), min_size=1))
def test_rows_are_unpadded_and_scattered_in_place(monkeypatch, dim, places):
    monkeypatch.setattr("embeddings.trainers.rows.ROWS_PER_CHUNK", 4)
    places, matrix, expected = sorted(places), aligned_rows(30, dim), np.zeros((30, dim))
    expected[places] = matrix[: len(places), :dim] = random_matrix(len(places), 0)[:, :dim]
    plain = remove_padding(matrix, dim, len(places))
    scatter_rows(plain, np.array(places))
    assert np.shares_memory(plain, matrix)
    np.testing.assert_array_equal(plain, expected)


def some_runs(words):
    a, b = np.array(
        [pair for pair in combinations(range(words), 2) if sum(pair) % 3], "i4"
    ).T.copy()
    counts = (1 + a * b % 150).astype(np.int32)
    shard = sampling.SampledPairs(a, b, counts, 1 + a % 2)
    return sampling.arrange_runs([shard], np.arange(words), np.zeros(words, np.int16), 8, 1)[0]


def assert_same_steps(before, by_kernel, by_torch):
    """At a small rate, the order of the steps hardly matters."""
    for start, first, second in zip(before, by_kernel, by_torch, strict=True):
        step = first - start
        assert np.linalg.norm(second.numpy(force=True) - first) < 0.03 * np.linalg.norm(step)


@pytest.mark.parametrize("rows_per_word", [1, 3])
def test_skipgram_in_torch_takes_the_kernels_steps(device, rows_per_word):
    before, runs = [random_matrix(20, 0), random_matrix(20, 1)], some_runs(20)
    starts, rows = np.arange(21) * rows_per_word, np.arange(20 * rows_per_word) % 20
    arrays = [each.copy() for each in before]
    tensors = [torch.tensor(each, device=device) for each in (*before, starts, rows)]
    negatives, rates = noise_of_one_word(3, 20, 2, 2.5), (2e-5, 1e-5)
    weights = skipgram.Weights(*arrays, starts, rows.astype(np.uint32))
    loss = skipgram.train_runs(weights, runs, negatives, rates, 0)
    torch_loss = gpu_skipgram.train_runs(gpu_skipgram.Weights(*tensors), runs, negatives, rates, 0)
    assert torch_loss == pytest.approx(loss, 1e-3)
    assert_same_steps(before, arrays, tensors[:2])


def test_glove_in_torch_takes_the_kernels_steps(device):
    scalars = np.full((3, 20), [[1e4], [0.1], [1e4]], np.float32)
    before = [each for seed in (0, 1) for each in (random_matrix(20, seed), *scalars)]
    runs = some_runs(20)
    arrays = [each.copy() for each in before]
    centres, contexts = glove.Parameters(*arrays[:4]), glove.Parameters(*arrays[4:])
    loss = glove.train_runs(centres, contexts, runs, 100.0, 0.75, np.float32(0.01))
    tensors = [torch.tensor(each, device=device) for each in before]
    centres, contexts = gpu_glove.Parameters(*tensors[:4]), gpu_glove.Parameters(*tensors[4:])
    torch_loss = gpu_glove.train_runs(centres, contexts, runs, 100.0, 0.75, 0.01)
    assert torch_loss == pytest.approx(loss, 1e-3)
    assert_same_steps(before, arrays, tensors)


def test_the_glove_kernel_is_adagrad_on_the_weighted_squared_error():
    def side(seed):
        return glove.Parameters(
            random_matrix(2, seed), *np.full((3, 2), [[4], [0.1], [9]], np.float32)
        )

    centres, contexts = side(0), side(1)
    w, c = centres.vectors[0].copy(), contexts.vectors[1].copy()
    error = w @ c + 0.2 - np.log(20)
    weighted = (20 / 100) ** 0.75 * error
    loss = glove.train_runs(centres, contexts, one_run(0, [(1, 20)]), 100.0, 0.75, np.float32(0.05))
    assert loss == pytest.approx(weighted * error / 2, rel=1e-4)
    for part, row, vector, other in ((centres, 0, w, c), (contexts, 1, c, w)):
        np.testing.assert_allclose(
            part.vectors[row], vector - 0.05 * weighted * other / 2, atol=1e-6
        )
        assert part.vector_squares[row] == pytest.approx(4 + np.mean((weighted * other) ** 2))
        assert part.biases[row] == pytest.approx(0.1 - 0.05 * weighted / 3)
        assert part.bias_squares[row] == pytest.approx(9 + weighted**2)
