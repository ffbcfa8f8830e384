"""GloVe's weighted least squares, with AdaGrad.

Each word has one set of parameters as a centre word, and another as a context word.
"""

import math
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import (
    LOG_COUNTS,
    kernel,
    log_count,
    random_bits,
    row_address,
    uniform_integer,
)
from embeddings.trainers.kernels.runs import Runs
from embeddings.trainers.kernels.simd import dot_and_square_rows, dot_rows, update_rows
from embeddings.trainers.rows import aligned_rows

CHUNK = 8  # contexts that are scored against the same centre vector
NOISE_POOL = 32  # noise words are reused in turn, which keeps them in the cache
CHUNKS_PER_NOISE_POOL = 32
LOOKAHEAD = 16  # how many examples ahead rows are prefetched
MAX_ERROR = np.float32(100)  # the weighted error is clipped to this
NOISE_COUNT = 0.01  # a noise pair counts as this share of one occurrence


class Parameters(NamedTuple):
    """The centre or the context parameters, each with its running sum of squared gradients."""

    vectors: Floats  # (words, width)
    vector_squares: Floats  # (words,)
    biases: Floats  # (words,)
    bias_squares: Floats  # (words,)


class Objective(NamedTuple):
    """A pair's squared error has the weight min(count / x_max, 1) ** alpha."""

    x_max: float
    alpha: float
    noise_pairs: bool  # whether each example is followed by one with a random context


class Chunk(NamedTuple):
    """Working memory, with shape (CHUNK,) apart from the pool."""

    words: Integers
    noise_pool: Integers  # (NOISE_POOL,): words
    weights: Floats  # 0 for padding
    errors: Floats
    squares: Floats  # of the contexts' lengths
    centre_steps: Floats
    context_steps: Floats


def train_runs(
    centres: Parameters,
    contexts: Parameters,
    runs: Runs,
    objective: Objective,
    rate: float,
    seed: int,
) -> float:
    """Train on runs from `draw_runs`, and return the summed loss. See `_train_runs`."""
    x_max, alpha, _ = objective
    weight_by_count = np.minimum(np.arange(len(LOG_COUNTS)) / x_max, 1) ** alpha
    words = np.zeros(CHUNK, np.uint32), np.zeros(NOISE_POOL, np.uint32)
    chunk = Chunk(*words, *aligned_rows(5, CHUNK))
    return _train_runs(
        centres, contexts, runs, objective, weight_by_count, np.float32(rate), seed, chunk
    )


@kernel(_nrt=False)
def _train_runs(
    centres: Parameters,
    contexts: Parameters,
    runs: Runs,
    objective: Objective,
    weight_by_count: Floats,
    rate: np.float32,
    seed: int,
    chunk: Chunk,
) -> float:
    """Take one AdaGrad step per example, and return the summed loss.

    For a centre word i and a context word k that occur together `count` times:

        error              = dot(w[i], c[k]) + w_bias[i] + c_bias[k] - log(count)
        gradient           = min(count / x_max, 1) ** alpha · error
        loss              += gradient · error / 2
        w[i]              -= rate · gradient · c[k] / sqrt(w_squares[i])
        w_squares[i]      += mean((gradient · c[k])²)
        w_bias[i]         -= rate · gradient / sqrt(w_bias_squares[i])
        w_bias_squares[i] += gradient²

    The context's parameters are updated likewise. A chunk's dot products all come from the same
    w[i]. Width is the dimension, padded to whole cache lines.
    """
    w, w_squares, w_bias, w_bias_squares = centres
    c, c_squares, c_bias, c_bias_squares = contexts
    spans, examples = runs
    x_max, alpha, noise_pairs = objective
    words, noise_pool, weights, errors, squares, centre_steps, context_steps = chunk
    row_bytes = w.strides[0]
    per_value = np.float32(1 / w.shape[1])
    last_example = len(examples) - 1
    noise_weight = np.float32(min(NOISE_COUNT / x_max, 1) ** alpha)
    # With noise pairs, counts are in units of a noise pair's, whose target is then 0.
    log_unit = np.float32(math.log(NOISE_COUNT) if noise_pairs else 0)
    per_chunk = CHUNK // 2 if noise_pairs else CHUNK
    loss = 0.0
    chunks = 0
    next_noise = 0
    for run in range(len(spans)):
        centre, start, end = np.uint32(spans[run, 0]), spans[run, 1], spans[run, 2]
        own_row = row_address(w, centre)
        next_row = row_address(w, spans[min(run + 1, len(spans) - 1), 0])
        for first in range(start, end, per_chunk):
            if noise_pairs and chunks % CHUNKS_PER_NOISE_POOL == 0:
                for slot in range(NOISE_POOL):
                    bits = random_bits(seed + 3, chunks * NOISE_POOL + slot)
                    noise_pool[slot] = examples[uniform_integer(bits, len(examples)), 0]
            chunks += 1

            used = 0
            for example in range(first, min(first + per_chunk, end)):
                count = examples[example, 1]
                words[used] = examples[example, 0]
                errors[used] = log_unit - log_count(count)
                if count < len(weight_by_count):
                    weights[used] = weight_by_count[count]
                else:
                    weights[used] = min(count / x_max, 1) ** alpha
                used += 1
                if noise_pairs:
                    words[used] = noise_pool[next_noise]
                    next_noise = (next_noise + 1) % NOISE_POOL
                    errors[used] = 0
                    weights[used] = noise_weight
                    used += 1
            for k in range(used, CHUNK):
                words[k] = words[0]
                centre_steps[k] = 0
                context_steps[k] = 0

            (own_square,) = dot_rows(own_row, (own_row,), row_bytes, (next_row,))
            for k in range(0, used, 4):
                four = (
                    row_address(c, words[k]),
                    row_address(c, words[k + 1]),
                    row_address(c, words[k + 2]),
                    row_address(c, words[k + 3]),
                )
                ahead = first + k * per_chunk // CHUNK + LOOKAHEAD
                prefetch = (
                    row_address(c, examples[min(ahead, last_example), 0]),
                    row_address(c, examples[min(ahead + 1, last_example), 0]),
                )
                dots = dot_and_square_rows(own_row, four, row_bytes, prefetch)
                squares[k], squares[k + 1], squares[k + 2], squares[k + 3] = dots[4:]
                errors[k] += dots[0]
                errors[k + 1] += dots[1]
                errors[k + 2] += dots[2]
                errors[k + 3] += dots[3]

            centre_rate = rate / math.sqrt(w_squares[centre])
            bias_rate = rate / math.sqrt(w_bias_squares[centre])
            bias = w_bias[centre]
            for k in range(used):
                context = words[k]
                error = errors[k] + bias + c_bias[context]
                gradient = weights[k] * error
                loss += 0.5 * gradient * error
                gradient = min(max(gradient, -MAX_ERROR), MAX_ERROR)
                squared = gradient * gradient
                centre_steps[k] = -gradient * centre_rate
                context_steps[k] = -gradient * rate / math.sqrt(c_squares[context])
                w_squares[centre] += squared * squares[k] * per_value
                c_squares[context] += squared * own_square * per_value
                bias -= gradient * bias_rate
                c_bias[context] -= gradient * rate / math.sqrt(c_bias_squares[context])
                w_bias_squares[centre] += squared
                c_bias_squares[context] += squared
            w_bias[centre] = bias

            for k in range(0, used, 4):
                four = (
                    row_address(c, words[k]),
                    row_address(c, words[k + 1]),
                    row_address(c, words[k + 2]),
                    row_address(c, words[k + 3]),
                )
                ahead = first + k * per_chunk // CHUNK + LOOKAHEAD + 2
                prefetch = (
                    row_address(c, examples[min(ahead, last_example), 0]),
                    row_address(c, examples[min(ahead + 1, last_example), 0]),
                )
                steps = row_address(centre_steps, k), row_address(context_steps, k)
                update_rows(own_row, four, steps[0], steps[1], row_bytes, prefetch)
    return loss
