"""The epoch loop of word2vec, fastText and GloVe in torch."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from embeddings.arrays import Floats
from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.gpu.runs import Examples, Runs, arrange_runs, draw_examples, minibatches
from embeddings.trainers.gpu.tensors import copy_to_arrays, copy_to_tensors
from embeddings.trainers.shards import read_shard, write_shards

MAX_BYTES_ON_DEVICE = 2 * 10**9  # pair counts up to this size are uploaded once for all epochs


class Sample(NamedTuple):
    """The examples that were drawn from a shard."""

    examples: Examples
    minibatches: list[Runs]
    start: float  # the share of the whole training that is done before it
    end: float  # and after it
    generator: Generator


class Shards:
    """A job's pairs on a device: all the time if they are few, and otherwise a shard at a time."""

    def __init__(self, job: Job, folder: Path, device: torch.device) -> None:
        self._paths = write_shards(job.pairs, folder, threads=1)
        self._device = device
        size = sum(path.stat().st_size for path in self._paths)
        self._all_fit = size <= min(job.memory, MAX_BYTES_ON_DEVICE)
        self._kept: dict[int, Tensor] = {}
        self.count = len(self._paths)

    def pairs(self, number: int) -> Tensor:
        """One shard, whose rows are a, b and count."""
        if number in self._kept:
            return self._kept[number]
        pairs = torch.from_numpy(np.stack(read_shard(self._paths[number]))).to(self._device)
        if self._all_fit:
            self._kept[number] = pairs
        return pairs


def run_epochs(
    trainer: SgdTrainer,
    job: Job,
    arrays: Sequence[Floats],
    tensors: Sequence[Tensor],
    train_sample: Callable[[Sample], Tensor],
    keep: Tensor | None = None,
) -> list[float]:
    """Train `tensors`, copy them to `arrays`, and return each epoch's mean loss.

    `train_sample` returns a sample's summed loss, and `keep` is that of `draw_examples`. Training
    resumes from the job's checkpoint if there is one. The first array holds the word vectors,
    which are checked for divergence.
    """
    losses = job.restore(arrays)
    if losses:
        copy_to_tensors(arrays, tensors)
    device = tensors[0].device
    generator = Generator(device)

    def train_shard(pairs: Tensor, start: float, end: float) -> tuple[float, int]:
        """Return the summed loss and the number of examples."""
        examples = draw_examples(pairs, keep, generator)
        if len(examples.centres) == 0:
            return 0.0, 0
        batches = minibatches(arrange_runs(examples, generator), job.vocabulary_size)
        loss = float(train_sample(Sample(examples, batches, start, end, generator)))
        if not math.isfinite(loss):
            raise trainer.divergence_error(epoch=len(losses) + 1)
        return loss, len(examples.centres)

    with (
        TemporaryDirectory(prefix="tagvec-", dir=job.scratch) as folder,
        _explaining_lack_of_memory(trainer.device),
    ):
        shards = Shards(job, Path(folder), device)
        progress = np.linspace(0, 1, trainer.epochs * shards.count + 1).tolist()
        for epoch in range(len(losses), trainer.epochs):
            # Each epoch has its own stream, so that a resumed run draws the same numbers.
            rng = np.random.default_rng([trainer.seed, epoch])
            generator.manual_seed(int(rng.integers(1 << 62)))
            sums = np.zeros(2)
            order = rng.permutation(shards.count).tolist()
            for done, number in enumerate(order, start=epoch * shards.count):
                start, end = progress[done], progress[done + 1]
                sums += train_shard(shards.pairs(number), start, end)
                job.progress(end)
            losses.append(float(sums[0] / max(sums[1], 1)))
            if job.is_checkpoint_due(arrays, epoch, trainer.epochs):
                copy_to_arrays(tensors, arrays)
                trainer.check_divergence(arrays[0], epoch + 1)
                job.save(arrays, losses)
    copy_to_arrays(tensors, arrays)
    return losses


@contextmanager
def _explaining_lack_of_memory(device: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        advice = "lower --dim or leave out --device"
        raise EmbeddingError(f"training ran out of memory on {device}; {advice}") from None
