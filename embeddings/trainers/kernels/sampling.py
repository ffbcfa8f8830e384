"""Turning pair counts into training examples, shuffled in runs.

An example is a centre word with one context word. A run is a few consecutive examples with the
same centre word, whose vector is then loaded once for all of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import (
    inlined,
    kernel,
    random_bits,
    uniform_float,
    uniform_integer,
)


class Runs(NamedTuple):
    """Run `r` pairs the word `spans[r, 0]` with each of `examples[spans[r, 1]:spans[r, 2]]`."""

    spans: Integers  # (runs, 3): centre word, start, end
    examples: Integers  # (examples, 2): context word, the pair's count

    @property
    def longest(self) -> int:
        """The number of examples in the longest run."""
        return int((self.spans[:, 2] - self.spans[:, 1]).max())


class SampledPairs(NamedTuple):
    """A shard's pairs, and how often to train on each. All four arrays have shape (pairs,)."""

    a: Integers
    b: Integers
    counts: Integers
    repeats: Integers


@kernel
def draw_repeats(a: Integers, b: Integers, counts: Integers, keep: Floats, seed: int) -> Integers:
    """Draw how many of each pair's occurrences survive word2vec's subsampling.

        repeats[i] = floor(counts[i] · keep[a[i]] · keep[b[i]] + u),  u uniform in [0, 1)

    This is exact on average. `a`, `b`, `counts` and the result have shape (pairs,), and `keep`,
    each word's probability of being kept, has shape (words,).
    """
    repeats = np.empty(len(a), np.int32)
    for i in range(len(a)):
        repeats[i] = int(counts[i] * keep[a[i]] * keep[b[i]] + uniform_float(random_bits(seed, i)))
    return repeats


def assign_groups(
    vocabulary_size: int, group_count: int, rng: np.random.Generator, block_size: int = 1
) -> Integers:
    """Give each word a random group, keeping blocks of `block_size` consecutive words together.

    Words are ordered by frequency, and every `group_count` consecutive blocks go to different
    groups, so each group gets frequent and rare words alike.
    """
    permutations = vocabulary_size // (group_count * block_size) + 1
    map_in_order = np.tile(np.arange(group_count, dtype=np.int16), (permutations, 1))
    group_of_block = rng.permuted(map_in_order, axis=1).ravel()
    return group_of_block.repeat(block_size)[:vocabulary_size]


def arrange_runs(
    shards: Sequence[SampledPairs], centres: Integers, groups: Integers, run_size: int, seed: int
) -> list[Runs]:
    """Collect the examples of the words `centres`, as one `Runs` per group of context words.

    `groups` holds each word's group. A pair is an example in both directions, as often as it is
    repeated. The examples are ordered by a counting sort on (context's group, centre).
    """
    centre_index = np.full(len(groups), -1, np.int32)
    centre_index[centres] = np.arange(len(centres))
    totals = np.zeros((groups.max() + 1, len(centres)), np.int32)
    for shard in shards:
        _count_examples(shard, centre_index, groups, totals)

    next_free = totals.cumsum(dtype=np.int32).reshape(totals.shape) - totals
    examples = np.empty((totals.sum(), 2), np.int32)
    for shard in shards:
        _write_examples(shard, centre_index, groups, next_free, examples)

    runs_by_group = []
    start = 0
    for group, examples_per_centre in enumerate(totals):
        end = start + examples_per_centre.sum()
        run_count = ((examples_per_centre + run_size - 1) // run_size).sum()
        runs = Runs(spans=np.empty((run_count, 3), np.int32), examples=examples[start:end])
        group_seed = seed + 2 * (group + 1)  # each group uses two random streams
        _split_into_runs(runs, centres, examples_per_centre, run_size, group_seed)
        runs_by_group.append(runs)
        start = end
    return runs_by_group


@kernel
def _count_examples(
    shard: SampledPairs, centre_index: Integers, groups: Integers, totals: Integers
) -> None:
    """For each example, totals[groups[context], centre_index[centre]] += repeats.

    `totals` has shape (groups, centres). `centre_index` and `groups` have shape (words,), and an
    index of -1 marks a word that is another thread's centre.
    """
    a, b, _, repeats = shard
    for i in range(len(a)):
        for centre, context in ((a[i], b[i]), (b[i], a[i])):
            if centre_index[centre] >= 0:
                totals[groups[context], centre_index[centre]] += repeats[i]


@kernel
def _write_examples(
    shard: SampledPairs,
    centre_index: Integers,
    groups: Integers,
    next_free: Integers,
    examples: Integers,
) -> None:
    """Write each example's (context, count) into `examples` (examples, 2), once per repeat.

    `next_free` (groups, centres) says where each cell's next example goes, and is advanced.
    """
    a, b, counts, repeats = shard
    for i in range(len(a)):
        for centre, context in ((a[i], b[i]), (b[i], a[i])):
            if centre_index[centre] >= 0:
                first = next_free[groups[context], centre_index[centre]]
                next_free[groups[context], centre_index[centre]] = first + repeats[i]
                for position in range(first, first + repeats[i]):
                    examples[position, 0] = context
                    examples[position, 1] = counts[i]


@kernel
def _split_into_runs(
    runs: Runs, centres: Integers, totals: Integers, run_size: int, seed: int
) -> None:
    """Shuffle each centre's examples, fill `runs.spans` with runs of them, and shuffle the runs.

    `centres` and `totals` have shape (centres,): the word centres[i] has the next totals[i]
    examples, which make ceil(totals[i] / run_size) runs.
    """
    spans, examples = runs
    run = 0
    end = 0
    for i in range(len(centres)):
        first = end
        end = first + totals[i]
        _shuffle_rows(examples, first, end, seed)
        for start in range(first, end, run_size):
            spans[run, 0] = centres[i]
            spans[run, 1] = start
            spans[run, 2] = min(start + run_size, end)
            run += 1
    _shuffle_rows(spans, 0, len(spans), seed + 1)


@inlined
def _shuffle_rows(rows: Integers, start: int, end: int, seed: int) -> None:
    """Shuffle `rows[start:end]` of a matrix in place (Fisher-Yates)."""
    for i in range(start + 1, end):
        other = start + uniform_integer(random_bits(seed, i), i - start + 1)
        for column in range(rows.shape[1]):
            rows[i, column], rows[other, column] = rows[other, column], rows[i, column]
