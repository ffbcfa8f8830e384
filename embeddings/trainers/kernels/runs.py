"""Turning pair counts into runs of training examples, and drawing an epoch's examples from them.

An example is a centre word with one context word. A run is a few consecutive examples with the
same centre word, whose vector is then loaded once for all of them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.counts import PairBlock
from embeddings.trainers.kernels.primitives import (
    kernel,
    prefetch_row,
    random_bits,
    shuffle_rows,
    uniform_float,
    uniform_integer,
)

CHANCE_BITS = 24
CERTAIN = 1 << CHANCE_BITS  # a chance of 1, since chances are stored as whole numbers
LOOKAHEAD = 8  # how many runs ahead examples are prefetched


class Runs(NamedTuple):
    """Run `r` pairs the word `spans[r, 0]` with each of `examples[spans[r, 1]:spans[r, 2]]`."""

    spans: Integers  # (runs, 3): centre word, start, end
    # (examples, 2): the context word, and an amount: the pair's count, or its chance to be drawn
    examples: Integers

    @property
    def longest(self) -> int:
        """The number of examples in the longest run."""
        return int((self.spans[:, 2] - self.spans[:, 1]).max())


class RepeatedPairs(NamedTuple):
    """A shard's pairs, with how many examples each gives, and their amount. Shapes are (pairs,)."""

    a: Integers
    b: Integers
    repeats: Integers
    amounts: Integers


def assign_groups(
    vocabulary_size: int, group_count: int, rng: np.random.Generator, block_size: int = 1
) -> Integers:
    """Give each word a random group, keeping blocks of `block_size` consecutive words together.

    Words are ordered by frequency, and every `group_count` consecutive blocks go to different
    groups, so each group gets frequent and rare words alike.
    """
    permutations = vocabulary_size // (group_count * block_size) + 1
    map_in_order = np.tile(np.arange(group_count, dtype=np.int32), (permutations, 1))
    group_of_block = rng.permuted(map_in_order, axis=1).ravel()
    return group_of_block.repeat(block_size)[:vocabulary_size]


def arrange_runs(
    shards: Sequence[RepeatedPairs],
    centres: Integers,
    vocabulary_size: int,
    run_size: int,
    by_chance: bool,
    seed: int,
) -> Runs:
    """Collect the examples of the words `centres` into runs, by a counting sort.

    A pair is an example in both directions, as often as it is repeated.
    """
    centre_index = np.full(vocabulary_size, -1, np.int32)
    centre_index[centres] = np.arange(len(centres))
    totals = np.zeros(len(centres), np.int32)
    for shard in shards:
        _count_examples(shard, centre_index, totals)

    next_free = totals.cumsum(dtype=np.int32) - totals
    examples = np.empty((totals.sum(), 2), np.int32)
    for shard in shards:
        _write_examples(shard, centre_index, next_free, examples)

    most_runs = ((totals + run_size - 1) // run_size).sum()
    runs = Runs(np.empty((most_runs, 3), np.int32), examples)
    used = _split_into_runs(runs, centres, totals, run_size, by_chance, seed)
    return Runs(runs.spans[:used], examples)


@kernel
def _count_examples(shard: RepeatedPairs, centre_index: Integers, totals: Integers) -> None:
    """For each example, totals[centre_index[centre]] += repeats.

    `centre_index` has shape (words,), and -1 marks a word that is not wanted as a centre.
    """
    a, b, repeats, _ = shard
    for i in range(len(a)):
        for centre in (centre_index[a[i]], centre_index[b[i]]):
            if centre >= 0:
                totals[centre] += repeats[i]


@kernel
def _write_examples(
    shard: RepeatedPairs, centre_index: Integers, next_free: Integers, examples: Integers
) -> None:
    """Write each example's (context, amount) into `examples` (examples, 2), once per repeat.

    `next_free` (centres,) says where each centre's next example goes, and is advanced.
    """
    a, b, repeats, amounts = shard
    for i in range(len(a)):
        for centre, context in ((centre_index[a[i]], b[i]), (centre_index[b[i]], a[i])):
            if centre >= 0:
                first = next_free[centre]
                next_free[centre] = first + repeats[i]
                for position in range(first, first + repeats[i]):
                    examples[position, 0] = context
                    examples[position, 1] = amounts[i]


@kernel
def _split_into_runs(
    runs: Runs, centres: Integers, totals: Integers, run_size: int, by_chance: bool, seed: int
) -> int:
    """Shuffle each centre's examples, fill `runs.spans` with runs of them, and return how many.

    `centres` and `totals` have shape (centres,): the word centres[i] has the next totals[i]
    examples. If their amounts are chances, `run_size` of a run's are expected to be drawn.
    """
    spans, examples = runs
    run = 0
    end = 0
    for i in range(len(centres)):
        start = end
        end = start + totals[i]
        if totals[i] > run_size:
            shuffle_rows(examples, start, end, seed)
        expected = 0
        for example in range(start, end):
            expected += examples[example, 1] if by_chance else CERTAIN
            if expected > (run_size - 1) * CERTAIN or example + 1 == end:
                spans[run, 0] = centres[i]
                spans[run, 1] = start
                spans[run, 2] = example + 1
                run += 1
                start = example + 1
                expected = 0
    return run


@kernel
def split_into_chances(
    a: Integers, b: Integers, counts: Integers, keep: Floats
) -> tuple[Integers, Integers]:
    """Turn word2vec's subsampling into a number of repeats of each pair, and each one's chance.

        repeats[i] · chances[i] / CERTAIN = counts[i] · keep[a[i]] · keep[b[i]]

    `keep`, each word's probability of being kept, has shape (words,), and the others (pairs,).
    """
    repeats = np.empty(len(a), np.int32)
    chances = np.empty(len(a), np.int32)
    for i in range(len(a)):
        expected = np.float64(counts[i]) * keep[a[i]] * keep[b[i]]
        repeats[i] = math.ceil(expected)
        chances[i] = int(CERTAIN * expected / max(repeats[i], 1))
    return repeats, chances


@kernel
def subsample(block: PairBlock, keep: Floats, seed: int) -> PairBlock:
    """Draw a count for each pair that is counts · keep[a] · keep[b] on average, and drop zeros."""
    a, b, counts = block
    drawn = PairBlock(np.empty_like(a), np.empty_like(b), np.empty_like(counts))
    kept = 0
    for i in range(len(a)):
        expected = np.float64(counts[i]) * keep[a[i]] * keep[b[i]]
        drawn.a[kept] = a[i]
        drawn.b[kept] = b[i]
        drawn.counts[kept] = int(expected + uniform_float(random_bits(seed, i)))
        kept += drawn.counts[kept] > 0
    return PairBlock(drawn.a[:kept], drawn.b[:kept], drawn.counts[:kept])


def draw_runs(runs: Runs, by_chance: bool, seed: int) -> Runs:
    """Copy the runs in a random order, so that training reads its examples from first to last.

    If the examples' amounts are chances, only some are kept: the chances are added up from a random
    start, and an example is kept whenever the sum passes a whole number. Empty runs are dropped.
    """
    drawn = Runs(np.empty_like(runs.spans), np.empty_like(runs.examples))
    kept_runs, kept = _draw_runs(runs.spans.copy(), runs.examples, by_chance, seed, drawn)
    return Runs(drawn.spans[:kept_runs], drawn.examples[:kept])


@kernel
def _draw_runs(
    order: Integers, examples: Integers, by_chance: bool, seed: int, drawn: Runs
) -> tuple[int, int]:
    """Shuffle the spans `order`, fill `drawn`, and return its numbers of runs and of examples."""
    shuffle_rows(order, 0, len(order), seed)
    kept_runs = 0
    kept = 0
    for run in range(len(order)):
        ahead = min(run + LOOKAHEAD, len(order) - 1)
        prefetch_row(examples, order[ahead, 1])
        prefetch_row(examples, order[ahead, 2] - 1)
        first = kept
        total = uniform_integer(random_bits(seed + 1, run), CERTAIN)
        for example in range(order[run, 1], order[run, 2]):
            # Written whether it is kept or not, since a random branch would be slow.
            drawn.examples[kept, 0] = examples[example, 0]
            drawn.examples[kept, 1] = examples[example, 1]
            total += examples[example, 1] if by_chance else CERTAIN
            kept = first + (total >> CHANCE_BITS)
        if kept > first:
            drawn.spans[kept_runs, 0] = order[run, 0]
            drawn.spans[kept_runs, 1] = first
            drawn.spans[kept_runs, 2] = kept
            kept_runs += 1
    return kept_runs, kept
