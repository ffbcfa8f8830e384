"""The epoch loop of word2vec, fastText and GloVe on the CPU, with its shards and its schedule.

Stored counts are sorted by word. Read in that order, a frequent word would get a whole epoch's
positive updates at once, and only negative ones for the rest of the epoch.

Threads that write to the same rows spend their time passing cache lines back and forth. So the
words are split into random groups, anew for each set of shards. A thread keeps one group of centre
words, and in each round takes a group of context words that no other thread has.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.counts import PairBlock, PairCounts
from embeddings.trainers.kernels.runs import (
    RepeatedPairs,
    Runs,
    arrange_runs,
    assign_groups,
    draw_runs,
    split_into_chances,
)

PAIRS_PER_SHARD = 3_000_000  # counted with repeats
BYTES_PER_SHARD = 40 * PAIRS_PER_SHARD  # the memory that training on one shard takes
MAX_COUNT = 2**31 - 1

MIN_WORDS_PER_GROUP = 500  # noise words are drawn within a group, so it must be a fair sample
# If each pair is taken once, more words than these have so few each that groups cut the runs short.
MAX_WORDS_FOR_GROUPS = 100_000
MIN_PAIRS_PER_THREAD = 20_000
MAX_PAIRS_IN_MEMORY = 25_000_000  # up to these, the tiles are arranged once for all epochs


def write_shards(pairs: PairCounts, folder: Path, threads: int) -> list[Path]:
    """Write the pairs round-robin into shards, whose number is a multiple of `threads`."""
    shard_count = threads * math.ceil(pairs.size.pairs / (threads * PAIRS_PER_SHARD))
    paths = [folder / f"{number}.shard" for number in range(shard_count)]
    written = 0
    for a, b, counts in pairs.blocks():
        rows = np.stack([a, b, np.minimum(counts, MAX_COUNT)], axis=1, dtype=np.int32)
        for number, path in enumerate(paths):
            first = (number - written) % shard_count  # carry on where the last block stopped
            with path.open("ab") as file:
                file.write(rows[first::shard_count].tobytes())
        written += len(rows)
    return paths


def read_shard(path: Path) -> PairBlock:
    """Load one shard, with each column contiguous as the kernels need it."""
    rows = np.fromfile(path, np.int32).reshape(-1, 3)
    return PairBlock(a=rows[:, 0].copy(), b=rows[:, 1].copy(), counts=rows[:, 2].copy())


class Batching(NamedTuple):
    """How a model wants its examples sampled and ordered."""

    run_size: int  # about how many examples in a row share a centre word
    context_groups: int = 1  # used if more than the threads; a small group stays in the cache
    keep_probabilities: Floats | None = None  # per word, for subsampling; None takes each pair once
    block_size: int = 1  # this many consecutive words always share a group


class Tile(NamedTuple):
    """One thread's examples in one round."""

    runs: Runs
    context_words: Integers  # the group that all its contexts belong to


Rounds = list[list[Tile]]  # in each round, one tile per thread


class Schedule:
    """A job's pairs in steps, each of which is made from one shard per thread."""

    def __init__(
        self, job: Job, batching: Batching, threads: int, seed: int, folder: Path, pool: Executor
    ) -> None:
        self.pool = pool
        self._job = job
        self._batching = batching
        self._threads = threads
        self._seed = seed
        self._shards = write_shards(job.pairs, folder, threads)
        self._kept: dict[int, Rounds] = {}
        self.steps = len(self._shards) // threads

    def rounds(self, step: int, epoch: int) -> Rounds:
        """The tiles of one step."""
        if self._job.pairs.size.pairs > MAX_PAIRS_IN_MEMORY:
            return self._arrange(step, np.random.default_rng([self._seed, epoch, step]))
        if step not in self._kept:
            self._kept[step] = self._arrange(step, np.random.default_rng([self._seed, 0, step]))
        return self._kept[step]

    def _arrange(self, step: int, rng: np.random.Generator) -> Rounds:
        batching, threads, words = self._batching, self._threads, self._job.vocabulary_size
        wanted_groups = min(batching.context_groups, words // MIN_WORDS_PER_GROUP)
        if batching.keep_probabilities is None and words > MAX_WORDS_FOR_GROUPS:
            wanted_groups = 1
        groups_per_thread = max(1, wanted_groups // threads)
        group_count = threads * groups_per_thread
        block_size = min(batching.block_size, words // group_count)
        thread_of_word = assign_groups(words, threads, rng, block_size)
        group_of_word = assign_groups(words, group_count, rng, block_size)
        by_chance = batching.keep_probabilities is not None
        pairs = list(self.pool.map(self._read, self._shards[step :: self.steps]))

        def arrange(thread: int, seed: int) -> list[Runs]:
            centres = np.flatnonzero(thread_of_word == thread)
            return arrange_runs(pairs, centres, group_of_word, batching.run_size, by_chance, seed)

        runs = list(self.pool.map(arrange, range(threads), draw_seeds(rng, threads)))
        group_words = [np.flatnonzero(group_of_word == group) for group in range(group_count)]
        rounds = []
        for number in range(group_count):
            tiles = []
            for thread in range(threads):
                group = (thread * groups_per_thread + number) % group_count
                tiles.append(Tile(runs[thread][group], group_words[group]))
            rounds.append(tiles)
        return rounds

    def _read(self, shard: Path) -> RepeatedPairs:
        a, b, counts = read_shard(shard)
        keep = self._batching.keep_probabilities
        if keep is None:
            return RepeatedPairs(a, b, repeats=np.ones(len(a), np.int32), amounts=counts)
        return RepeatedPairs(a, b, *split_into_chances(a, b, counts, keep))


@contextmanager
def open_schedule(job: Job, batching: Batching, threads: int, seed: int) -> Iterator[Schedule]:
    """A schedule for these threads, or for fewer if the corpus or the memory is too small."""
    threads = min(
        threads,
        job.pairs.size.pairs // MIN_PAIRS_PER_THREAD,
        job.vocabulary_size // MIN_WORDS_PER_GROUP,
        job.memory // BYTES_PER_SHARD,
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


class Batch(NamedTuple):
    """The examples that were drawn from a tile."""

    runs: Runs
    context_words: Integers  # the group that all its contexts belong to
    start: float  # the share of the whole training that is done before it
    end: float  # and after it
    seed: int


def run_epochs(
    trainer: SgdTrainer,
    job: Job,
    parameters: Sequence[Floats],
    train_batch: Callable[[Batch], float],
    batching: Batching,
) -> list[float]:
    """Train `parameters` in place, and return each epoch's mean loss.

    `train_batch` returns a batch's summed loss. Training resumes from the job's checkpoint if there
    is one. The first parameter holds the word vectors, which are checked for divergence.
    """
    losses = job.restore(parameters)

    def train_tile(tile: Tile, seed: int, start: float, end: float) -> tuple[float, int]:
        runs = draw_runs(tile.runs, batching.keep_probabilities is not None, seed)
        if len(runs.spans) == 0:
            return 0.0, 0
        loss = train_batch(Batch(runs, tile.context_words, start, end, seed))
        if not math.isfinite(loss):
            raise trainer.divergence_error(epoch=len(losses) + 1)
        return loss, len(runs.examples)

    def train_step(rounds: Rounds, rng: np.random.Generator, start: float, end: float) -> Floats:
        """Return the summed loss and the number of examples."""
        sums = np.zeros(2)
        progress = np.linspace(start, end, len(rounds) + 1).tolist()
        for done, number in enumerate(rng.permutation(len(rounds))):
            tiles = rounds[number]
            train = partial(train_tile, start=progress[done], end=progress[done + 1])
            sums += np.sum(list(schedule.pool.map(train, tiles, draw_seeds(rng, len(tiles)))), 0)
        return sums

    with open_schedule(job, batching, trainer.threads, trainer.seed) as schedule:
        progress = np.linspace(0, 1, trainer.epochs * schedule.steps + 1).tolist()
        for epoch in range(len(losses), trainer.epochs):
            # Each epoch has its own stream, so that a resumed run draws the same numbers.
            rng = np.random.default_rng([trainer.seed, epoch])
            sums = np.zeros(2)
            order = rng.permutation(schedule.steps).tolist()
            for done, step in enumerate(order, start=epoch * schedule.steps):
                start, end = progress[done], progress[done + 1]
                sums += train_step(schedule.rounds(step, epoch), rng, start, end)
                job.progress(end)
            losses.append(float(sums[0] / max(sums[1], 1)))
            if job.is_checkpoint_due(parameters, epoch, trainer.epochs):
                trainer.check_divergence(parameters[0], epoch + 1)
                job.save(parameters, losses)
    return losses
