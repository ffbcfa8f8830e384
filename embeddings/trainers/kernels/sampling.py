"""Turning counts into an epoch's examples, in shuffled runs that share a centre word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import below, fraction, inlined, kernel, random_bits


class Runs(NamedTuple):
    """Run `r` pairs the word `spans[r, 0]` with each of `examples[spans[r, 1]:spans[r, 2]]`."""

    spans: Integers
    examples: Integers  # rows of (context word, the pair's count)


class Drawn(NamedTuple):
    """A pile of pairs, and how often each is to be trained on."""

    a: Integers
    b: Integers
    counts: Integers
    repeats: Integers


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


def deal_words(words: int, count: int, rng: np.random.Generator, stripe: int = 1) -> Integers:
    """Each word's group. Words come in order of frequency, so every group gets a fair sample.

    A `stripe` of neighbours stays together.
    """
    rows = np.tile(np.arange(count, dtype=np.int16), (words // (count * stripe) + 1, 1))
    return rng.permuted(rows, axis=1).repeat(stripe)[:words]


def arrange_runs(
    piles: Sequence[Drawn], centres: Integers, groups: Integers, size: int, seed: int
) -> list[Runs]:
    """For each group of contexts, the examples of these centres in runs of at most `size`.

    A pair is an example in both directions, as often as it is repeated.
    """
    rows = np.full(len(groups), -1, np.int32)
    rows[centres] = np.arange(len(centres))
    totals = np.zeros((groups.max() + 1, len(centres)), np.int32)
    for pile in piles:
        _tally(pile, rows, groups, totals)
    filled = totals.cumsum(dtype=np.int32).reshape(totals.shape) - totals
    examples = np.empty((totals.sum(), 2), np.int32)
    for pile in piles:
        _place(pile, rows, groups, filled, examples)

    arranged = []
    for own, sizes in zip(np.split(examples, totals.sum(axis=1).cumsum()), totals, strict=False):
        arranged.append(Runs(np.empty((((sizes + size - 1) // size).sum(), 3), np.int32), own))
        _cut(arranged[-1], centres, sizes, size, seed + 2 * len(arranged))
    return arranged


@kernel
def _tally(pile: Drawn, rows: Integers, groups: Integers, totals: Integers) -> None:
    a, b, _, repeats = pile
    for i in range(len(a)):
        for centre, context in ((a[i], b[i]), (b[i], a[i])):
            if rows[centre] >= 0:
                totals[groups[context], rows[centre]] += repeats[i]


@kernel
def _place(
    pile: Drawn, rows: Integers, groups: Integers, filled: Integers, examples: Integers
) -> None:
    a, b, counts, repeats = pile
    for i in range(len(a)):
        for centre, context in ((a[i], b[i]), (b[i], a[i])):
            if rows[centre] >= 0:
                first = filled[groups[context], rows[centre]]
                filled[groups[context], rows[centre]] = first + repeats[i]
                for at in range(first, first + repeats[i]):
                    examples[at, 0], examples[at, 1] = context, counts[i]


@kernel
def _cut(runs: Runs, centres: Integers, totals: Integers, size: int, seed: int) -> None:
    spans, examples = runs
    run = end = 0
    for row in range(len(centres)):
        first, end = end, end + totals[row]
        _shuffle_rows(examples, first, end, seed)
        for at in range(first, end, size):
            spans[run, 0], spans[run, 1], spans[run, 2] = centres[row], at, min(at + size, end)
            run += 1
    _shuffle_rows(spans, 0, len(spans), seed + 1)


class Noise(NamedTuple):
    """Each example meets `draws` words from an alias table, each at this `weight`."""

    odds: Floats
    words: Integers
    draws: int
    weight: float


@kernel
def alias_table(words: Integers, weights: Floats) -> tuple[Floats, Integers]:
    """Walker's table: slot `i` gives the first of its two words with probability `odds[i]`."""
    odds, table = weights * (len(weights) / weights.sum()), np.stack((words, words), axis=1)
    small, large = list(np.flatnonzero(odds < 1)), list(np.flatnonzero(odds >= 1))
    while small and large:
        short, donor = small.pop(), large[-1]
        table[short, 1] = words[donor]
        odds[donor] -= 1 - odds[short]
        if odds[donor] < 1:
            small.append(large.pop())
    return odds.astype(np.float32), table


@inlined
def draw_word(odds: Floats, words: Integers, bits: np.uint64) -> np.int64:
    slot = below(bits, len(odds))
    return words[slot, 0 if fraction(bits) < odds[slot] else 1]
