"""The epoch loop of word2vec, fastText and GloVe: shuffle the shards, train, save a checkpoint."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers import schedule
from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.schedule import Batch, Batching, schedule_rounds
from embeddings.trainers.shards import BYTES_PER_SHARD, write_shards

MIN_PAIRS_PER_THREAD = 20_000

# Updates the parameters (numpy arrays, or torch tensors) on one batch and returns its summed loss.
TrainBatch = Callable[[Sequence[Any], Batch], float]


def run_epochs(
    trainer: SgdTrainer,
    job: Job,
    parameters: Sequence[Floats],
    train_batch: TrainBatch,
    batching: Batching,
) -> list[float]:
    """Train `parameters` in place, and return each epoch's mean loss.

    Training resumes from the job's checkpoint if there is one. The first parameter holds the
    word vectors, which are checked for divergence after each epoch.
    """
    losses = job.restore(parameters)
    threads = _usable_threads(trainer, job)
    on_device: Sequence[Any] = parameters
    if trainer.on_torch:
        from embeddings.trainers.gpu import tensors

        on_device = tensors.to_device(parameters, trainer.device)

    def loss_and_examples(batch: Batch) -> tuple[float, int]:
        if len(batch.runs.spans) == 0:
            return 0.0, 0
        loss = train_batch(on_device, batch)
        if not math.isfinite(loss):
            raise trainer.divergence_error(epoch=len(losses) + 1)
        return loss, len(batch.runs.examples)

    with (
        TemporaryDirectory(prefix="tagvec-", dir=job.scratch) as folder,
        ThreadPoolExecutor(threads) as pool,
    ):
        shards = write_shards(job.pairs, Path(folder), threads)
        steps_per_epoch = len(shards) // threads  # a step loads one shard per thread
        progress = np.linspace(0, 1, trainer.epochs * steps_per_epoch + 1).tolist()
        for epoch in range(len(losses), trainer.epochs):
            # Each epoch has its own stream, so that a resumed run draws the same numbers.
            rng = np.random.default_rng([trainer.seed, epoch])
            order = rng.permutation(len(shards)).reshape(steps_per_epoch, threads)
            total_loss, total_examples = 0.0, 0.0
            for step, shard_numbers in enumerate(order, start=epoch * steps_per_epoch):
                paths = [shards[number] for number in shard_numbers]
                start, end = progress[step], progress[step + 1]
                rounds = schedule_rounds(
                    paths, job.vocabulary_size, batching, start, end, rng, pool
                )
                results = [list(pool.map(loss_and_examples, batches)) for batches in rounds]
                loss, examples = np.sum(results, axis=(0, 1))  # over rounds and threads
                total_loss += loss
                total_examples += examples
                job.progress(end)
            if trainer.on_torch:
                tensors.copy_back(on_device, parameters)
            losses.append(float(total_loss / max(total_examples, 1)))
            trainer.check_divergence(parameters[0], epoch + 1)
            if epoch + 1 < trainer.epochs:
                job.save(parameters, losses)
    return losses


def _usable_threads(trainer: SgdTrainer, job: Job) -> int:
    """The threads asked for, or fewer if the corpus or the memory is too small for them."""
    if trainer.on_torch:
        return 1
    threads = min(
        trainer.threads,
        job.pairs.size.pairs // MIN_PAIRS_PER_THREAD,
        job.vocabulary_size // schedule.MIN_WORDS_PER_GROUP,
        job.memory // BYTES_PER_SHARD,
    )
    return max(1, threads)
