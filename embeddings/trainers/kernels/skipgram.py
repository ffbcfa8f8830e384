"""Skip-gram with negative sampling. word2vec is the case of one input row per word.

A target is an output row that a centre word is scored against: a context word or a noise word.
"""

from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.logistic import logistic_steps
from embeddings.trainers.kernels.noise import Noise, draw_word
from embeddings.trainers.kernels.primitives import (
    kernel,
    prefetch_row,
    random_bits,
    row_address,
)
from embeddings.trainers.kernels.runs import Runs
from embeddings.trainers.kernels.simd import add_from_row, add_to_row, dot_rows, update_rows
from embeddings.trainers.rows import aligned_rows

CHUNK = 16  # the most targets that are scored against the same hidden vector
NOISE_REUSES = 16  # a noise word serves this many runs, and stays in the cache meanwhile
LOOKAHEAD = 16  # how many examples ahead rows are prefetched


class Weights(NamedTuple):
    """Word `w` is the mean of the `inputs` rows listed in `rows[starts[w]:starts[w + 1]]`."""

    inputs: Floats  # (input rows, width), from `aligned_rows`; may be float16
    outputs: Floats  # (words, width), from `aligned_rows`
    starts: Integers  # (words + 1,)
    rows: Integers  # (starts[-1],)
    word_rates: Floats  # (words,): multiplies the learning rate of the word's rows


class Chunk(NamedTuple):
    """Working memory. Targets are taken four at a time, which begin with their contexts."""

    addresses: Integers  # (CHUNK,): where each target's output row lies in memory
    noise_pool: Integers  # words, as many as the longest run uses
    vectors: Floats  # (2, width): the hidden vector, and its value before the run
    weights: Floats  # (CHUNK,): 1 for a context, negative for noise, 0 for padding
    rates: Floats  # (CHUNK,): the targets' `word_rates`
    scores: Floats  # (CHUNK,)
    hidden_steps: Floats  # (CHUNK,)
    target_steps: Floats  # (CHUNK,)


def train_runs(
    model: Weights, runs: Runs, noise: Noise, rates: tuple[float, float], seed: int
) -> float:
    """Train on runs from `draw_runs`, at a rate that goes linearly from `rates[0]` to `rates[1]`.

    Returns the summed loss. `_train_runs` gives the formulas.
    """
    addresses = np.zeros(CHUNK, np.intp)
    noise_pool = np.zeros(runs.longest * noise.draws + 1, np.uint32)
    vectors = aligned_rows(2, model.inputs.shape[1])
    chunk = Chunk(addresses, noise_pool, vectors, *aligned_rows(5, CHUNK))
    if model.inputs.dtype == np.float16:  # which numba has no type for
        model = model._replace(inputs=model.inputs.view(np.uint16))
    return _train_runs(model, runs, noise, rates[0], rates[1], seed, chunk)


@kernel(_nrt=False)
def _train_runs(
    model: Weights,
    runs: Runs,
    noise: Noise,
    first_rate: float,
    last_rate: float,
    seed: int,
    chunk: Chunk,
) -> float:
    """Run stochastic gradient descent on the negative-sampling loss, and return its sum.

    For each run, h is the mean of the centre word's input rows. Each context has the weight y = 1,
    and the noise words share a weight of -noise.negatives for each context. For each target t:

        margin      = sign(y) · dot(h, outputs[t])
        loss       += |y| · log(1 + exp(-margin))
        step        = rate · y · sigmoid(-margin)
        h          += max(word_rates[centre] · step, -MAX_NOISE_STEP) · outputs[t]
        outputs[t] += max(word_rates[t] · step, -MAX_NOISE_STEP) · h

    A chunk's margins all come from the same h, so h's steps are scaled down together if their sizes
    add up to more than MAX_CHUNK_STEP. After the run, h's change is added to each of the word's
    input rows. Width is the dimension, padded to whole cache lines.
    """
    inputs, outputs, starts, rows, word_rates = model
    spans, examples = runs
    contexts_per_four = 4 // (1 + noise.draws)
    contexts_per_chunk = CHUNK // 4 * contexts_per_four
    addresses, noise_pool, vectors, weights, rates, scores, hidden_steps, target_steps = chunk
    arrays = (
        row_address(scores, 0),
        row_address(weights, 0),
        row_address(rates, 0),
        row_address(hidden_steps, 0),
        row_address(target_steps, 0),
    )
    initial_hidden = row_address(vectors, 1)
    row_bytes = outputs.strides[0]
    last_example = len(examples) - 1
    loss = 0.0
    noise_left = 0
    next_noise = 0
    for run in range(len(spans)):
        centre, start, end = spans[run, 0], spans[run, 1], spans[run, 2]
        rate = np.float32(first_rate + (last_rate - first_rate) * run / len(spans))
        input_rate = word_rates[centre]
        # The next centre word's input rows are prefetched during this run.
        next_centre = spans[min(run + 1, len(spans) - 1), 0]
        prefetched, prefetch_end = starts[next_centre], starts[next_centre + 1]

        first_row, end_row = starts[centre], starts[centre + 1]
        is_copied = end_row - first_row > 1 or inputs.itemsize < outputs.itemsize
        hidden = row_address(inputs, rows[first_row])
        if is_copied:
            hidden = row_address(vectors, 0)
            share = np.float32(1 / (end_row - first_row))
            for j in range(vectors.shape[1]):
                vectors[0, j] = 0
            for index in range(first_row, end_row):
                add_from_row(hidden, inputs, row_address(inputs, rows[index]), share, row_bytes)
            for j in range(vectors.shape[1]):
                vectors[1, j] = vectors[0, j]

        for first in range(start, end, contexts_per_chunk):
            if noise_left <= 0:
                for slot in range(len(noise_pool)):
                    bits = random_bits(seed + 3, first * len(noise_pool) + slot)
                    noise_pool[slot] = draw_word(noise.probabilities, noise.words, bits)
                noise_left = NOISE_REUSES * len(noise_pool)

            contexts = min(contexts_per_chunk, end - first)
            fours = contexts if contexts_per_four == 1 else (contexts + 1) // 2
            noise_words = fours * (4 - contexts_per_four)
            noise_left -= noise_words
            noise_weight = np.float32(-noise.negatives * contexts) / np.float32(noise_words)
            for k in range(CHUNK):
                weights[k] = 0
            for number in range(fours):
                for offset in range(4):
                    k = 4 * number + offset
                    if offset < contexts_per_four:
                        example = first + number * contexts_per_four + offset
                        word = np.uint32(examples[min(example, end - 1), 0])
                        weights[k] = example < end
                    else:
                        word = noise_pool[next_noise]
                        next_noise = next_noise + 1 if next_noise + 1 < len(noise_pool) else 0
                        weights[k] = noise_weight
                    addresses[k] = row_address(outputs, word)
                    rates[k] = word_rates[word]

            # Scoring and updating each prefetch one later context.
            for k in range(0, 4 * fours, 4):
                four = addresses[k], addresses[k + 1], addresses[k + 2], addresses[k + 3]
                later = examples[min(first + k // 2 + LOOKAHEAD, last_example), 0]
                scores[k], scores[k + 1], scores[k + 2], scores[k + 3] = dot_rows(
                    hidden, four, row_bytes, (row_address(outputs, later),)
                )
                if prefetched < prefetch_end:
                    prefetch_row(inputs, rows[prefetched])
                    prefetched += 1

            loss += logistic_steps(arrays, rate, input_rate)

            for k in range(0, 4 * fours, 4):
                four = addresses[k], addresses[k + 1], addresses[k + 2], addresses[k + 3]
                later = examples[min(first + k // 2 + LOOKAHEAD + 1, last_example), 0]
                update_rows(
                    hidden,
                    four,
                    row_address(hidden_steps, k),
                    row_address(target_steps, k),
                    row_bytes,
                    (row_address(outputs, later),),
                )

        if is_copied:
            for index in range(prefetched, prefetch_end):
                prefetch_row(inputs, rows[index])
            # As in fastText, each of a word's rows takes the whole step.
            for index in range(first_row, end_row):
                row = row_address(inputs, rows[index])
                add_to_row(inputs, row, hidden, initial_hidden, row_bytes)
    return loss
