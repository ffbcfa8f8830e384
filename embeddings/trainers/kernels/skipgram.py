"""Skip-gram with negative sampling. word2vec is the case of one input row per word."""

import math
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import inlined, kernel, prefetch_row, random_bits
from embeddings.trainers.kernels.sampling import AliasTable, Runs, draw_word

LOOKAHEAD = 3
MAX_SCORE = np.float32(12)


class Weights(NamedTuple):
    """Word `w` is the mean of the `inputs` rows listed in `rows[starts[w]:starts[w + 1]]`."""

    inputs: Floats
    outputs: Floats
    starts: Integers
    rows: Integers


@inlined
def _learn(
    hidden: Floats, outputs: Floats, target: int, label: np.float32, rate: np.float32
) -> np.float32:
    """One logistic step on a centre and a target. Returns the probability given to `label`."""
    score = np.float32(0)
    for j in range(len(hidden)):
        score += hidden[j] * outputs[target, j]
    predicted = np.float32(1) / (np.float32(1) + math.exp(-min(max(score, -MAX_SCORE), MAX_SCORE)))
    step = (label - predicted) * rate
    for j in range(len(hidden)):
        output = outputs[target, j]
        outputs[target, j] = output + step * hidden[j]
        hidden[j] += step * output
    return np.float32(1) - abs(label - predicted)


@kernel
def train_runs(
    weights: Weights,
    runs: Runs,
    noise: AliasTable,
    negatives: int,
    draws: int,
    first_rate: float,
    last_rate: float,
    seed: int,
) -> float:
    """Train on every run and return the summed loss.

    Each example draws `draws` noise words, weighted to stand for `negatives` of them.
    """
    inputs, outputs, starts, rows = weights
    spans, examples = runs
    odds, other = noise
    width = inputs.shape[1]
    hidden, before = np.empty(width, np.float32), np.empty(width, np.float32)
    targets = np.empty((spans[:, 2] - spans[:, 1]).max() * (draws + 1), np.uint32)
    noise_weight = negatives / draws
    loss = 0.0

    for run in range(len(spans)):
        centre, start, end = spans[run, 0], spans[run, 1], spans[run, 2]
        count = 0
        for example in range(start, end):
            targets[count] = examples[example, 0]
            for draw in range(draws):
                bits = random_bits(seed + 3, example * draws + draw)
                targets[count + 1 + draw] = draw_word(odds, other, bits)
            count += draws + 1
        for ahead in range(min(LOOKAHEAD, count)):
            prefetch_row(outputs, targets[ahead])

        first_row, end_row = starts[centre], starts[centre + 1]
        share = np.float32(1 / (end_row - first_row))
        before[:] = 0
        for index in range(first_row, end_row):
            row = rows[index]
            for j in range(width):
                before[j] += share * inputs[row, j]
        for j in range(width):
            hidden[j] = before[j]

        rate = first_rate + (last_rate - first_rate) * run / len(spans)
        context_odds, noise_odds = 1.0, 1.0  # products, so that a run needs two logarithms
        for index in range(count):
            if index + LOOKAHEAD < count:
                prefetch_row(outputs, targets[index + LOOKAHEAD])
            target = targets[index]
            if index % (draws + 1) == 0:
                context_odds *= _learn(hidden, outputs, target, np.float32(1), np.float32(rate))
            else:
                noise_rate = np.float32(rate * noise_weight)
                noise_odds *= _learn(hidden, outputs, target, np.float32(0), noise_rate)
        loss -= math.log(context_odds) + noise_weight * math.log(noise_odds)

        # As in fastText, each of a word's rows takes the whole step.
        for index in range(first_row, end_row):
            row = rows[index]
            for j in range(width):
                inputs[row, j] += hidden[j] - before[j]
    return loss
