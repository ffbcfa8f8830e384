"""The loop that the native trainers share: epochs of piles on threads, with checkpoints.

Threads that write to the same rows spend their time passing cache lines back and forth. So the
words are dealt into groups, anew for each turn of piles. A thread keeps one group of centres, and
in each round takes a group of contexts that no other thread has.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers import piles
from embeddings.trainers.base import Descent, Job
from embeddings.trainers.kernels.sampling import (
    Drawn,
    Runs,
    arrange_runs,
    deal_words,
    draw_repeats,
)

MIN_PAIRS_PER_THREAD = 20_000
MIN_WORDS_PER_GROUP = 500  # its noise words must be a fair sample of all


class Slice(NamedTuple):
    """One thread's work in one round, and the stretch of the whole training that it covers."""

    runs: Runs
    contexts: Integers  # the words of their group
    start: float
    end: float
    seed: int


class Lesson(NamedTuple):
    """`train` takes the state as it is on the device, and returns a summed loss."""

    train: Callable[[Sequence[Any], Slice], float]
    run_size: int
    groups: int = 1  # of contexts, if more than threads; a small group stays in the cache
    keep: Floats | None = None  # each word's chance in subsampling; None takes each pair once
    stripe: int = 1


def run_epochs(trainer: Descent, job: Job, state: Sequence[Floats], lesson: Lesson) -> list[float]:
    """Train `state` in place, and return each epoch's mean loss."""
    losses, threads = job.restore(state), _threads(trainer, job)
    placed: Sequence[Any] = state
    if trainer.on_torch:
        from embeddings.trainers.gpu import tensors

        placed = tensors.to_device(state, trainer.device)

    def train(part: Slice) -> tuple[float, int]:
        loss = lesson.train(placed, part) if len(part.runs.spans) else 0
        if not math.isfinite(loss):
            raise trainer.diverged(len(losses) + 1)
        return loss, len(part.runs.examples)

    with (
        TemporaryDirectory(prefix="tagvec-", dir=job.scratch) as folder,
        ThreadPoolExecutor(threads) as pool,
    ):
        files = np.array(piles.deal(job.pairs, Path(folder), threads))
        turns = len(files) // threads
        marks = np.linspace(0, 1, trainer.epochs * turns + 1)
        for epoch in range(len(losses), trainer.epochs):
            rng, sums = np.random.default_rng([trainer.seed, epoch]), np.zeros(2)
            for turn, own in enumerate(np.split(rng.permutation(files), turns), epoch * turns):
                rounds = _rounds(own.tolist(), len(job.totals), lesson, marks[turn:], rng, pool)
                sums += np.sum([list(pool.map(train, parts)) for parts in rounds], axis=(0, 1))
                job.progress(float(marks[turn + 1]))
            if trainer.on_torch:
                tensors.copy_back(placed, state)
            losses.append(float(sums[0] / max(sums[1], 1)))
            trainer.check(state[0], len(losses))
            if len(losses) < trainer.epochs:
                job.save(state, losses)
    return losses


def _threads(trainer: Descent, job: Job) -> int:
    most = min(
        job.pairs.size.pairs // MIN_PAIRS_PER_THREAD,
        len(job.totals) // MIN_WORDS_PER_GROUP,
        job.memory // piles.BYTES_PER_PILE,
    )
    return 1 if trainer.on_torch else max(1, min(trainer.threads, most))


def _rounds(
    files: Sequence[Path],
    words: int,
    lesson: Lesson,
    marks: Floats,
    rng: np.random.Generator,
    pool: Executor,
) -> Iterator[list[Slice]]:
    """One pile per thread, to be trained on from `marks[0]` to `marks[1]`."""
    threads = len(files)
    count = threads * max(1, min(lesson.groups, words // MIN_WORDS_PER_GROUP) // threads)
    stripe = min(lesson.stripe, words // count)
    owners, groups = (deal_words(words, each, rng, stripe) for each in (threads, count))

    def seeds() -> list[int]:
        return rng.integers(1 << 62, size=threads).tolist()

    def draw(file: Path, seed: int) -> Drawn:
        pairs = piles.read_pile(file)
        if lesson.keep is None:
            return Drawn(*pairs, np.ones(len(pairs.a), np.int32))
        return Drawn(*pairs, draw_repeats(*pairs, lesson.keep, seed))

    def arrange(thread: int, seed: int) -> list[Runs]:
        return arrange_runs(drawn, np.flatnonzero(owners == thread), groups, lesson.run_size, seed)

    drawn = list(pool.map(draw, files, seeds()))
    runs = list(pool.map(arrange, range(threads), seeds()))
    drawn.clear()
    members = [np.flatnonzero(groups == number) for number in range(count)]
    edges = np.linspace(marks[0], marks[1], count + 1).tolist()
    for shift in range(count):
        numbers = (np.arange(threads) * (count // threads) + shift) % count
        yield [
            Slice(own[number], members[number], edges[shift], edges[shift + 1], seed)
            for own, number, seed in zip(runs, numbers, seeds(), strict=True)
        ]
