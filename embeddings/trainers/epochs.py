"""The loop that the native trainers share: epochs of piles on threads, with checkpoints."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers import piles
from embeddings.trainers.base import Descent, Job
from embeddings.trainers.counts import PairBlock

MIN_PAIRS_PER_THREAD = 20_000  # below this, threads only overwrite each other's updates


@dataclass(frozen=True)
class Slice:
    """One pile, and the stretch of the whole training that it covers."""

    pairs: PairBlock
    start: float
    end: float
    seed: int


# Takes the state as it is on the device. Returns a summed loss and its number of terms.
TrainSlice = Callable[[Sequence[Any], Slice], tuple[float, int]]


def run_epochs(
    trainer: Descent, job: Job, state: Sequence[Floats], train_slice: TrainSlice
) -> list[float]:
    """Train `state` in place, and return each epoch's mean loss."""
    losses = job.restore(state)
    placed: Sequence[Any] = state
    if trainer.on_torch:
        from embeddings.trainers.gpu import tensors

        placed = tensors.to_device(state, trainer.device)
    most = min(job.pairs.size.pairs // MIN_PAIRS_PER_THREAD, job.memory // piles.BYTES_PER_PILE)
    threads = max(1, min(trainer.threads, most))

    def train_pile(pile: Path, turn: int, seed: int) -> tuple[float, int]:
        done = len(losses) * turns + turn // threads
        part = Slice(piles.read_pile(pile), done / steps, (done + 1) / steps, seed)
        loss, terms = train_slice(placed, part)
        if not math.isfinite(loss):
            raise trainer.diverged(len(losses) + 1)
        return loss, terms

    with (
        TemporaryDirectory(prefix="tagvec-", dir=job.scratch) as folder,
        ThreadPoolExecutor(threads) as pool,
    ):
        files = piles.deal(job.pairs, Path(folder), threads)
        turns = len(files) // threads
        steps = turns * trainer.epochs
        for epoch in range(len(losses), trainer.epochs):
            rng = np.random.default_rng([trainer.seed, epoch])
            order = [files[number] for number in rng.permutation(len(files))]
            seeds = rng.integers(1 << 62, size=len(files)).tolist()
            sums = np.zeros(2)
            for turn, own in enumerate(pool.map(train_pile, order, range(len(files)), seeds), 1):
                sums += own
                job.progress((epoch + turn / len(files)) / trainer.epochs)
            if trainer.on_torch:
                tensors.copy_back(placed, state)
            losses.append(float(sums[0] / max(sums[1], 1)))
            trainer.check(state[0], len(losses))
            if len(losses) < trainer.epochs:
                job.save(state, losses)
    return losses
