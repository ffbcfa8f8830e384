"""Each kernel against a plain numpy statement of its mathematics."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings.trainers.epochs import aligned_rows
from embeddings.trainers.kernels import glove, sampling, skipgram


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
    odds, other = sampling.alias_table(np.array(weights))
    mass = odds + np.bincount(other, 1 - odds, len(weights))
    np.testing.assert_allclose(mass / len(weights), np.array(weights) / sum(weights), atol=1e-6)


def test_subsampling_is_exact_on_average():
    a, b = np.zeros(50_000, np.int32), np.ones(50_000, np.int32)
    repeats = sampling.draw_repeats(a, b, np.full(50_000, 9), np.array([0.5, 0.3]), 1)
    assert repeats.mean() == pytest.approx(9 * 0.5 * 0.3, abs=0.01)


@given(
    st.dictionaries(st.tuples(st.integers(0, 3), st.integers(4, 7)), st.integers(0, 20), min_size=1)
)
def test_runs_hold_each_pair_in_both_directions(repeats):
    a, b = np.array(list(repeats), np.int32).T.copy()
    times = np.array(list(repeats.values()), np.int32)
    spans, examples = sampling.arrange_runs(a, b, times.astype(np.int64), times, 8, 4, 1)
    found = Counter(
        (centre, *examples[at]) for centre, start, end in spans for at in range(start, end)
    )
    assert found == {(*way, n): n for pair, n in repeats.items() for way in (pair, pair[::-1]) if n}
    assert all(0 < end - start <= 4 for _, start, end in spans)


def test_the_skipgram_kernel_is_gradient_descent_on_the_mean_of_a_words_rows():
    inputs, outputs = random_matrix(4, 0), random_matrix(3, 1)
    expected_inputs, expected_outputs = inputs.astype(float), outputs.astype(float)
    rows, rate, expected_loss = [0, 2, 3], 0.1, 0
    for context in (1, 0):
        for target, label, weight in ((context, 1, 1), (2, 0, 2.5), (2, 0, 2.5)):
            hidden = expected_inputs[rows].mean(axis=0)
            predicted = 1 / (1 + np.exp(-hidden @ expected_outputs[target]))
            expected_loss -= weight * np.log(predicted if label else 1 - predicted)
            step = rate * weight * (label - predicted)
            expected_inputs[rows] += step * expected_outputs[target]
            expected_outputs[target] += step * hidden

    weights = skipgram.Weights(inputs, outputs, np.array([0, 3]), np.array(rows, np.uint32))
    always_two = sampling.alias_table(np.array([0.0, 0.0, 1.0]))
    loss = skipgram.train_runs(
        weights, one_run(0, [(1, 1), (0, 1)]), always_two, 5, 2, rate, rate, 0
    )
    assert loss == pytest.approx(expected_loss, rel=1e-4)
    np.testing.assert_allclose(inputs, expected_inputs, atol=1e-5)
    np.testing.assert_allclose(outputs, expected_outputs, atol=1e-5)


def test_the_glove_kernel_is_adagrad_on_the_weighted_squared_error():
    def side(seed):
        return glove.Side(random_matrix(2, seed), *np.full((3, 2), [[4], [0.1], [9]], np.float32))

    centres, contexts = side(0), side(1)
    w, c = centres.vectors[0].copy(), contexts.vectors[1].copy()
    error = w @ c + 0.2 - np.log(20)
    weighted = (20 / 100) ** 0.75 * error
    loss = glove.train_runs(centres, contexts, one_run(0, [(1, 20)]), 100.0, 0.75, np.float32(0.05))
    assert loss == pytest.approx(weighted * error / 2, rel=1e-4)
    for part, row, own, other in ((centres, 0, w, c), (contexts, 1, c, w)):
        np.testing.assert_allclose(part.vectors[row], own - 0.05 * weighted * other / 2, atol=1e-6)
        assert part.vector_squares[row] == pytest.approx(4 + np.mean((weighted * other) ** 2))
        assert part.biases[row] == pytest.approx(0.1 - 0.05 * weighted / 3)
        assert part.bias_squares[row] == pytest.approx(9 + weighted**2)
