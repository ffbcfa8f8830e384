"""Turning counts into an epoch's examples, in shuffled runs that share a centre word."""

from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import below, fraction, inlined, kernel, random_bits


class Runs(NamedTuple):
    """Run `r` pairs the word `spans[r, 0]` with each of `examples[spans[r, 1]:spans[r, 2]]`."""

    spans: Integers
    examples: Integers  # rows of (context word, the pair's count)


@kernel
def draw_repeats(a: Integers, b: Integers, counts: Integers, keep: Floats, seed: int) -> Integers:
    """How many of each pair's occurrences survive word2vec's subsampling; exact on average."""
    repeats = np.empty(len(a), np.int32)
    for i in range(len(a)):
        repeats[i] = int(counts[i] * keep[a[i]] * keep[b[i]] + fraction(random_bits(seed, i)))
    return repeats


@inlined
def _shuffle_rows(rows: Integers, start: int, end: int, seed: int) -> None:
    for i in range(start + 1, end):
        other = start + below(random_bits(seed, i), i - start + 1)
        for column in range(rows.shape[1]):
            rows[i, column], rows[other, column] = rows[other, column], rows[i, column]


def arrange_runs(
    a: Integers, b: Integers, counts: Integers, repeats: Integers, words: int, size: int, seed: int
) -> Runs:
    """List each pair `repeats` times in both directions, in runs of at most `size` examples."""
    starts = np.zeros(words + 1, np.int64)
    _tally(a, b, repeats, starts[1:])
    spans = np.empty((((starts + size - 1) // size).sum(), 3), np.int32)
    starts = starts.cumsum()
    runs = Runs(spans, np.empty((starts[-1], 2), np.int32))
    _arrange(a, b, counts, repeats, starts, starts.copy(), size, seed, runs)
    return runs


@kernel
def _tally(a: Integers, b: Integers, repeats: Integers, totals: Integers) -> None:
    for i in range(len(a)):
        totals[a[i]] += repeats[i]
        totals[b[i]] += repeats[i]


@kernel
def _arrange(
    a: Integers,
    b: Integers,
    counts: Integers,
    repeats: Integers,
    starts: Integers,
    filled: Integers,
    size: int,
    seed: int,
    runs: Runs,
) -> None:
    spans, examples = runs
    for i in range(len(a)):
        for _ in range(repeats[i]):
            for centre, context in ((a[i], b[i]), (b[i], a[i])):
                examples[filled[centre], 0] = context
                examples[filled[centre], 1] = counts[i]
                filled[centre] += 1

    run = 0
    for centre in range(len(starts) - 1):
        end = starts[centre + 1]
        _shuffle_rows(examples, starts[centre], end, seed + 1)
        for start in range(starts[centre], end, size):
            spans[run, 0], spans[run, 1], spans[run, 2] = centre, start, min(start + size, end)
            run += 1
    _shuffle_rows(spans, 0, len(spans), seed + 2)


class Noise(NamedTuple):
    """Each example meets `draws` words from an alias table, each at this `weight`."""

    odds: Floats
    other: Integers
    draws: int
    weight: float


def alias_table(weights: Floats) -> tuple[Floats, Integers]:
    """Walker's table: slot `i` gives `i` with probability `odds[i]`, and otherwise `other[i]`."""
    odds = (weights * (len(weights) / weights.sum())).tolist()
    other = list(range(len(weights)))
    small = [i for i in range(len(odds)) if odds[i] < 1]
    large = [i for i in range(len(odds)) if odds[i] >= 1]
    while small and large:
        short, donor = small.pop(), large[-1]
        other[short] = donor
        odds[donor] -= 1 - odds[short]
        if odds[donor] < 1:
            small.append(large.pop())
    return np.array(odds, np.float32), np.array(other, np.int32)


@inlined
def draw_word(odds: Floats, other: Integers, bits: np.uint64) -> np.int64:
    slot = below(bits, len(odds))
    return slot if fraction(bits) < odds[slot] else np.int64(other[slot])
