"""The epoch loop of word2vec, fastText and GloVe on the CPU."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.kernels.runs import Runs, draw_runs
from embeddings.trainers.schedule import Batching, Tile, draw_seeds, open_schedule


class Batch(NamedTuple):
    """The examples that were drawn from a tile."""

    runs: Runs
    group: int  # the one that all its contexts belong to
    group_words: Integers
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
        runs = draw_runs(tile.load(), batching.keep_probabilities is not None, seed)
        if len(runs.spans) == 0:
            return 0.0, 0
        loss = train_batch(Batch(runs, tile.group, schedule.groups[tile.group], start, end, seed))
        if not math.isfinite(loss):
            raise trainer.divergence_error(epoch=len(losses) + 1)
        return loss, len(runs.examples)

    def train_step(step: int, rng: np.random.Generator, start: float, end: float) -> Floats:
        """Return the summed loss and the number of examples."""
        sums = np.zeros(2)
        rounds = schedule.rounds(step)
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
                sums += train_step(step, rng, start, end)
                job.progress(end)
            losses.append(float(sums[0] / max(sums[1], 1)))
            if job.is_checkpoint_due(parameters, epoch, trainer.epochs):
                trainer.check_divergence(parameters[0], epoch + 1)
                job.save(parameters, losses)
    return losses
