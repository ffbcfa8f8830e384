"""Each kernel against a plain numpy statement of its mathematics."""

from collections import Counter
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings.trainers.counts import PairBlock
from embeddings.trainers.kernels import glove, ngrams, noise, runs, skipgram
from embeddings.trainers.rows import aligned_rows, remove_padding, scatter_rows
from embeddings.vectors.table import ngram_buckets


def random_matrix(rows, seed):
    return np.random.default_rng(seed).normal(0, 0.2, (rows, 48)).astype(np.float32)


def one_run(centre, examples):
    return runs.Runs(np.array([[centre, 0, len(examples)]], np.int32), np.array(examples, np.int32))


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


@pytest.mark.parametrize("count", [1, 9, 400])
def test_subsampling_is_exact_on_average_for_each_context(count):
    keep = np.array([0.5, 0.3, 0.01, 1], np.float32)
    a, b, counts = np.array([[0, 0, 0], [1, 2, 3], [count] * 3], np.int32)
    shard = runs.RepeatedPairs(a, b, *runs.split_into_chances(a, b, counts, keep))
    arranged = runs.arrange_runs([shard], np.array([0]), 4, 8, True, 0)
    drawn = [runs.draw_runs(arranged, True, seed).examples[:, 0] for seed in range(4000)]
    means = np.bincount(np.concatenate(drawn), minlength=4)[1:] / 4000
    np.testing.assert_allclose(means, count * 0.5 * keep[1:], rtol=0.02, atol=0.03)


@given(st.lists(st.text(max_size=9), min_size=1), st.integers(1, 4), st.integers(0, 3))
def test_a_vocabularys_ngrams_are_those_of_its_words(words, min_n, more):
    has_ngrams = np.arange(len(words)) != 1
    starts, ids = ngrams.input_rows(words, has_ngrams, min_n, min_n + more, 1000)
    for number, word in enumerate(words):
        own, *others = ids[starts[number] : starts[number + 1]]
        expected = ngram_buckets(word, min_n, min_n + more, 1000) if has_ngrams[number] else []
        assert (own, [row - len(words) for row in others]) == (number, expected)


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 3), st.integers(4, 7)), st.integers(0, 20), min_size=2
    ),
    st.integers(1, 9),
)
def test_runs_hold_each_pair_in_both_directions_and_keep_to_their_centres(repeats, count):
    columns = np.array([(*pair, n, n) for pair, n in repeats.items()], np.int32).T
    shards = [runs.RepeatedPairs(*columns[:, first::2].copy()) for first in (0, 1)]
    found = Counter()
    groups = runs.assign_groups(8, count, np.random.default_rng(0))
    for group in range(count):
        centres = np.flatnonzero(groups == group)
        arranged = runs.arrange_runs(shards, centres, 8, 4, False, 1)
        spans, examples = runs.draw_runs(arranged, False, 2)
        assert set(spans[:, 0]) <= set(centres)
        for centre, start, end in spans:
            assert 0 < end - start <= 4
            found.update((centre, *example) for example in examples[start:end])
    assert found == {(*way, n): n for pair, n in repeats.items() for way in (pair, pair[::-1]) if n}


@pytest.mark.parametrize("rows", [[1], [0, 2, 3]])
@pytest.mark.parametrize("spread_of_scores", [1, 8])
@pytest.mark.parametrize(
    ("draws", "fours"),
    [
        # Each target with its weight; word 3 is the noise.
        (1, [[(1, 1), (0, 1), (3, -3.75), (3, -3.75)], [(2, 1), (3, -3.75), (3, -3.75)]]),
        (3, [[(context, 1), *[(3, -5 / 3)] * 3] for context in (1, 0, 2)]),
    ],
)
@pytest.mark.parametrize("rate", [0.02, 0.1])  # the second reaches the limits on steps
def test_the_skipgram_kernel_is_gradient_descent_on_the_mean_of_a_words_rows(
    rows, spread_of_scores, draws, fours, rate
):
    inputs, outputs = (spread_of_scores * random_matrix(4, seed) for seed in (0, 1))
    expected_inputs, expected_outputs = inputs.astype(float), outputs.astype(float)
    word_rates = np.array([1.5, 1, 0.5, 3], np.float32)
    targets, weights = map(np.array, zip(*chain(*fours), strict=True))
    margins = np.sign(weights) * (expected_outputs[targets] @ expected_inputs[rows].mean(axis=0))
    expected_loss = abs(weights) @ np.logaddexp(0, -margins)
    steps = rate * weights / (1 + np.exp(margins))
    own_steps = np.maximum(word_rates[0] * steps, -0.15)
    own_steps *= min(1, 0.5 / abs(own_steps).sum())
    both_steps = zip(own_steps, np.maximum(word_rates[targets] * steps, -0.15), strict=True)
    for four in fours:
        hidden = expected_inputs[rows].mean(axis=0)
        for target, _ in four:
            own_step, target_step = next(both_steps)
            expected_inputs[rows] += own_step * expected_outputs[target]
            expected_outputs[target] += target_step * hidden

    starts = np.array([0, len(rows)])
    model = skipgram.Weights(inputs, outputs, starts, np.array(rows, np.uint32), word_rates)
    only_word_3 = noise.Noise(*noise.alias_table(np.arange(4), np.eye(4)[3]), 5, draws)
    run = one_run(0, [(1, 1), (0, 1), (2, 1)])
    loss = skipgram.train_runs(model, run, only_word_3, (rate, rate), 0)
    assert loss == pytest.approx(expected_loss, rel=5e-3)  # the sigmoid is approximated
    np.testing.assert_allclose(inputs, expected_inputs, atol=5e-4 * spread_of_scores)
    np.testing.assert_allclose(outputs, expected_outputs, atol=5e-4 * spread_of_scores)


@given(st.integers(1, 40), st.sets(st.integers(0, 29), min_size=1))
def test_rows_are_unpadded_and_scattered_in_place(monkeypatch, dim, places):
    monkeypatch.setattr("embeddings.trainers.rows.ROWS_PER_CHUNK", 4)
    places, matrix, expected = sorted(places), aligned_rows(30, dim), np.zeros((30, dim))
    expected[places] = matrix[: len(places), :dim] = random_matrix(len(places), 0)[:, :dim]
    plain = remove_padding(matrix, dim, len(places))
    scatter_rows(plain, np.array(places))
    assert np.shares_memory(plain, matrix)
    np.testing.assert_array_equal(plain, expected)


@pytest.mark.parametrize("count", [20, 5000])
def test_the_glove_kernel_is_adagrad_on_the_weighted_squared_error(count):
    def side(seed):
        return glove.Parameters(
            random_matrix(2, seed), *np.full((3, 2), [[4], [0.1], [9]], np.float32)
        )

    centres, contexts = side(0), side(1)
    w, c = centres.vectors[0].copy(), contexts.vectors[1].copy()
    error = w @ c + 0.2 - np.log(count)
    weighted = (count / 1e4) ** 0.75 * error
    objective = glove.Objective(x_max=1e4, alpha=0.75, noise_pairs=False)
    loss = glove.train_runs(centres, contexts, one_run(0, [(1, count)]), objective, 0.05, 0)
    assert loss == pytest.approx(weighted * error / 2, rel=1e-4)
    for part, row, vector, other in ((centres, 0, w, c), (contexts, 1, c, w)):
        np.testing.assert_allclose(
            part.vectors[row], vector - 0.05 * weighted * other / 2, atol=1e-6
        )
        assert part.vector_squares[row] == pytest.approx(4 + np.mean((weighted * other) ** 2))
        assert part.biases[row] == pytest.approx(0.1 - 0.05 * weighted / 3)
        assert part.bias_squares[row] == pytest.approx(9 + weighted**2)


def test_a_single_epochs_counts_are_exact_on_average():
    keep = np.array([0.5, 0.3, 0.01, 1], np.float32)
    block = PairBlock(np.zeros(60_000, np.int32), np.int32([1, 2, 3] * 20_000), np.full(60_000, 9))
    _, b, counts = runs.subsample(block, keep, 0)
    assert counts.min() == 1
    np.testing.assert_allclose(np.bincount(b, counts)[1:] / 20_000, 9 * 0.5 * keep[1:], atol=0.01)
