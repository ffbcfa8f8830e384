"""The order in which the CPU's trainers visit the pairs.

Stored counts are sorted by word. Read in that order, a frequent word would get a whole epoch's
positive updates at once, and only negative ones for the rest of the epoch.

The words are split into random parts. For each part as the centre words and each as the contexts,
the examples are sorted into runs once, and wait on disk in random slices. A step takes one slice of
each, so a run stays whole however many steps a corpus needs.

Threads that write to the same rows spend their time passing cache lines back and forth. So a thread
keeps its own centre words, and in each round takes a group of context words that no other one has.
A group is one part, or several if the parts of a small vocabulary have to be tiny to fit in memory.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import combinations_with_replacement, pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.base import Job
from embeddings.trainers.counts import PairBlock
from embeddings.trainers.kernels.runs import (
    RepeatedPairs,
    Runs,
    arrange_runs,
    assign_groups,
    draw_runs,
    split_into_chances,
    subsample,
)
from embeddings.trainers.shards import read_shard, write_shards

# These two are counted with repeats, and hold on average.
PAIRS_PER_SHARD = 3_000_000
PAIRS_PER_TILE = 500_000
BYTES_PER_THREAD = 120 * 10**6  # for sorting the pairs between two parts into runs
MIN_WORDS_PER_GROUP = 500  # noise words are drawn within a group, so it must be a fair sample
MIN_PAIRS_PER_THREAD = 20_000


class Batching(NamedTuple):
    """How a model wants its examples sampled and ordered."""

    run_size: int  # about how many examples in a row share a centre word
    groups: int = 1  # threads or a large corpus may need more; a small group stays in the cache
    keep_probabilities: Floats | None = None  # per word, for subsampling; None takes each pair once
    block_size: int = 1  # this many consecutive words always share a part
    one_epoch: bool = False  # whether the pairs are visited only once


class Slice(NamedTuple):
    """Some runs in a file: a row of centre word and length for each, and then their examples."""

    path: Path
    offset: int
    runs: int
    examples: int


class Tile(NamedTuple):
    """One thread's examples in one round."""

    slices: list[Slice]
    group: int  # the one that all its contexts belong to

    def load(self) -> Runs:
        """Read the runs."""
        heads = np.empty((sum(each.runs for each in self.slices), 2), np.int32)
        examples = np.empty((sum(each.examples for each in self.slices), 2), np.int32)
        run = example = 0
        for each in self.slices:
            with each.path.open("rb") as file:
                file.seek(each.offset)
                file.readinto(heads[run : run + each.runs].data)
                file.readinto(examples[example : example + each.examples].data)
            run += each.runs
            example += each.examples
        centres, lengths = heads.T
        ends = lengths.cumsum()
        return Runs(np.stack([centres, ends - lengths, ends], axis=1, dtype=np.int32), examples)


class Schedule:
    """A job's pairs in steps. A step has a round for each group, and a round a tile per thread."""

    def __init__(
        self, job: Job, batching: Batching, threads: int, seed: int, folder: Path, pool: Executor
    ) -> None:
        self.pool = pool
        self._batching = batching
        self._threads = threads
        self._seed = seed
        self._folder = folder
        self._words = job.vocabulary_size
        pairs = job.pairs.size.pairs
        groups, parts = _groups_and_parts(self._words, pairs, batching.groups, threads)
        block_size = max(1, min(batching.block_size, self._words // parts))
        rng = np.random.default_rng(seed)
        part_of_word = assign_groups(self._words, parts, rng, block_size)
        self._parts = [np.flatnonzero(part_of_word == part) for part in range(parts)]
        self.groups = [np.concatenate(self._parts[group::groups]) for group in range(groups)]
        # More threads have fewer parts each, and need more steps for those to mix.
        self.steps = max(math.ceil(pairs / (threads * groups * PAIRS_PER_TILE)), min(threads, 4))

        def shard_of(block: PairBlock, written: int) -> Integers:
            return part_of_word[block.a] * parts + part_of_word[block.b]

        blocks = job.pairs.blocks()
        keep = self._keep = batching.keep_probabilities
        if keep is not None and batching.one_epoch:
            # Most pairs will not be drawn, and then need not be sorted either.
            blocks = (subsample(block, keep, *draw_seeds(rng, 1)) for block in blocks)
            self._keep = np.ones_like(keep)
        self._shards = write_shards(blocks, folder, parts * parts, shard_of)
        self._slices: dict[tuple[int, int], list[Slice]] = {}  # by centres' and contexts' part
        list(pool.map(self._arrange, combinations_with_replacement(range(parts), 2)))

    def rounds(self, step: int) -> list[list[Tile]]:
        """The rounds of one step."""
        groups, parts = len(self.groups), len(self._parts)
        order = np.random.default_rng([self._seed, step]).permutation(parts)
        parts_by_thread = order.reshape(self._threads, -1).tolist()
        rounds = []
        for number in range(groups):
            tiles = []
            for thread, own_parts in enumerate(parts_by_thread):
                group = (thread * groups // self._threads + number) % groups
                wanted = product(own_parts, range(group, parts, groups))
                tiles.append(Tile([self._slices[each][step] for each in wanted], group))
            rounds.append(tiles)
        return rounds

    def _arrange(self, two_parts: tuple[int, int]) -> None:
        """Turn the pairs between two parts into slices, with each part's words as the centres."""
        directions = sorted({two_parts, two_parts[::-1]})
        paths = [self._shards[first * len(self._parts) + second] for first, second in directions]
        pairs = [self._take(path) for path in paths]
        by_chance = self._keep is not None
        for centres, contexts in directions:
            [seed] = draw_seeds(np.random.default_rng([self._seed, centres, contexts]), 1)
            runs = arrange_runs(
                pairs, self._parts[centres], self._words, self._batching.run_size, by_chance, seed
            )
            shuffled = draw_runs(runs, False, seed + 1)
            path = self._folder / f"{centres}-{contexts}.runs"
            self._slices[centres, contexts] = _write_slices(shuffled, self.steps, path)

    def _take(self, shard: Path) -> RepeatedPairs:
        a, b, counts = read_shard(shard)
        shard.unlink()
        if self._keep is None:
            return RepeatedPairs(a, b, repeats=np.ones(len(a), np.int32), amounts=counts)
        return RepeatedPairs(a, b, *split_into_chances(a, b, counts, self._keep))


def _groups_and_parts(words: int, pairs: int, wanted: int, threads: int) -> tuple[int, int]:
    """How many groups, as a multiple of the threads, and how many parts, as a multiple of those."""
    parts_for_memory = math.sqrt(pairs / PAIRS_PER_SHARD)
    per_thread = max(wanted // threads, math.ceil(parts_for_memory / threads))
    groups = threads * max(1, min(per_thread, words // (MIN_WORDS_PER_GROUP * threads)))
    return groups, groups * math.ceil(parts_for_memory / groups)


def _write_slices(runs: Runs, count: int, path: Path) -> list[Slice]:
    """Cut runs from `draw_runs` into `count` slices, and write those to one file."""
    centres, starts, ends = runs.spans.T
    heads = np.stack([centres, ends - starts], axis=1)
    bounds = np.append(starts, len(runs.examples))
    slices = []
    with path.open("wb") as file:
        for first, last in pairwise(np.linspace(0, len(heads), count + 1).astype(int).tolist()):
            examples = runs.examples[bounds[first] : bounds[last]]
            slices.append(Slice(path, file.tell(), last - first, len(examples)))
            file.write(heads[first:last].data)
            file.write(examples.data)
    return slices


@contextmanager
def open_schedule(job: Job, batching: Batching, threads: int, seed: int) -> Iterator[Schedule]:
    """A schedule for these threads, or for fewer if the corpus or the memory is too small."""
    threads = min(
        threads,
        job.pairs.size.pairs // MIN_PAIRS_PER_THREAD,
        job.vocabulary_size // MIN_WORDS_PER_GROUP,
        job.memory // BYTES_PER_THREAD,
    )
    threads = max(1, threads)
    with (
        TemporaryDirectory(prefix="tagvec-", dir=job.scratch) as folder,
        ThreadPoolExecutor(threads) as pool,
    ):
        yield Schedule(job, batching, threads, seed, Path(folder), pool)


def draw_seeds(rng: np.random.Generator, count: int) -> Sequence[int]:
    """Seeds for the kernels' own random numbers."""
    return rng.integers(1 << 62, size=count).tolist()
