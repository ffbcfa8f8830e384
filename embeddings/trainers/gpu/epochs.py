"""The epoch loop of word2vec, fastText and GloVe in torch.

As in the kernels, a run is a few examples with the same centre word.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from embeddings.arrays import Floats, Integers
from embeddings.cuda import cuda_problem
from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.counts import PairBlock, PairCounts
from embeddings.trainers.shards import read_shard, write_shards

TORCH_ON_CPU = "torch-cpu"  # the device name that runs this code without a GPU

PAIRS_PER_SHARD = 3_000_000  # counted with repeats
MAX_RUN_SIZE = 16
RUNS_PER_GROUP = 8  # a mini-batch consists of whole groups; in skip-gram they share noise words
WORDS_PER_GROUP = 32  # a mini-batch has one group for every so many words of the vocabulary
MAX_GROUPS = 1024
MAX_BYTES_ON_DEVICE = 2 * 10**9  # pair counts up to this size are uploaded once for all epochs


def to_device(arrays: Sequence[np.ndarray], name: str) -> list[Tensor]:
    """Copy the model's arrays to the device called `name`."""
    device = torch.device("cpu" if name == TORCH_ON_CPU else name)
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise EmbeddingError(f"this machine has no device {name!r}; leave out `device`")
        problem = cuda_problem(name)
        if problem:
            raise EmbeddingError(f"torch cannot use the device {name!r}: {problem}")
    try:
        return [torch.from_numpy(array).to(device, copy=True) for array in arrays]
    except torch.OutOfMemoryError:
        size = sum(array.nbytes for array in arrays) / 1e9
        raise EmbeddingError(f"the model's {size:.1f} GB do not fit on {name}") from None


def copy_to_arrays(tensors: Sequence[Tensor], arrays: Sequence[np.ndarray]) -> None:
    """Overwrite each array with the values of its tensor."""
    for tensor, array in zip(tensors, arrays, strict=True):
        torch.from_numpy(array).copy_(tensor)


class Examples(NamedTuple):
    """Centre words, each with a context word and the pair's count. Shapes are (examples,)."""

    centres: Tensor
    contexts: Tensor
    counts: Tensor


class Runs(NamedTuple):
    """A row per run. Short runs are padded, and empty ones fill the last group."""

    centres: Tensor  # (runs,)
    contexts: Tensor  # (runs, run size)
    counts: Tensor  # (runs, run size)
    mask: Tensor  # (runs, run size): 1 for an example, 0 for padding


def draw_examples(pairs: Tensor, keep: Tensor | None, generator: Generator) -> Examples:
    """Turn `pairs`, whose rows are a, b and count, into examples in both directions.

    With `keep`, each word's probability of being kept, a pair is repeated count · keep[a] · keep[b]
    times on average. Without it, each pair is taken once.
    """
    if keep is not None:
        a, b, counts = pairs
        expected = counts.double() * keep[a] * keep[b]
        uniform = torch.rand(len(expected), generator=generator, device=pairs.device)
        pairs = pairs.repeat_interleave((expected + uniform).long(), dim=1)
    a, b, counts = pairs
    return Examples(torch.cat([a, b]), torch.cat([b, a]), torch.cat([counts, counts]))


def arrange_runs(examples: Examples, generator: Generator) -> Runs:
    """Put each centre word's examples into runs at random, and shuffle the runs."""
    device = examples.centres.device
    shuffled = torch.randperm(len(examples.centres), generator=generator, device=device)
    centres, by_centre = examples.centres[shuffled].sort(stable=True)
    order = shuffled[by_centre]
    words, totals = centres.unique_consecutive(return_counts=True)

    # Runs are no longer than a word's mean total, so less than half of their places are padding.
    run_size = min(len(order) // len(words), MAX_RUN_SIZE)
    word_ends = totals.cumsum(0)
    word_of_run, number_in_word = enumerate_parts((totals + run_size - 1) // run_size)
    starts = (word_ends - totals)[word_of_run] + number_in_word * run_size
    spans = torch.stack([words[word_of_run], starts, word_ends[word_of_run]])
    spans = spans[:, torch.randperm(len(starts), generator=generator, device=device)]
    run_centres, starts, ends = pad(spans, (0, -len(starts) % RUNS_PER_GROUP))

    positions = starts[:, None] + torch.arange(run_size, device=device)
    # Padding holds other examples, so that its words and counts are valid.
    chosen = order[positions % len(order)]
    return Runs(
        centres=run_centres,
        contexts=examples.contexts[chosen].long(),
        counts=examples.counts[chosen].float(),
        mask=(positions < ends[:, None]).float(),
    )


def enumerate_parts(lengths: Tensor, total: int | None = None) -> tuple[Tensor, Tensor]:
    """For parts that lie end to end, return each item's part and its position within the part.

    The lengths [2, 3] give [0, 0, 1, 1, 1] and [0, 1, 0, 1, 2]. Without `total`, the sum of the
    lengths, the host waits for the device.
    """
    parts = torch.repeat_interleave(lengths, output_size=total)
    starts = lengths.cumsum(0) - lengths
    return parts, torch.arange(len(parts), device=lengths.device) - starts[parts]


def minibatches(runs: Runs, vocabulary_size: int) -> list[Runs]:
    """Cut the runs into mini-batches, which are views of them.

    They are smaller for a small vocabulary, where more of their steps fall on the same rows.
    """
    groups = min(max(vocabulary_size // WORDS_PER_GROUP, 1), MAX_GROUPS)
    pieces = [tensor.split(groups * RUNS_PER_GROUP) for tensor in runs]
    return [Runs(*batch) for batch in zip(*pieces, strict=True)]


class Sample(NamedTuple):
    """The examples that were drawn from a shard."""

    examples: Examples
    minibatches: list[Runs]
    start: float  # the share of the whole training that is done before it
    end: float  # and after it
    generator: Generator


def write_fair_shards(pairs: PairCounts, folder: Path) -> list[Path]:
    """Write the pairs round-robin, so that each shard has its share of each word's."""
    count = math.ceil(pairs.size.pairs / PAIRS_PER_SHARD)

    def shard_of(block: PairBlock, written: int) -> Integers:
        return (written + np.arange(len(block.a))) % count

    return write_shards(pairs.blocks(), folder, count, shard_of)


def shard_loader(paths: list[Path], memory: int, device: torch.device) -> Callable[[Path], Tensor]:
    """A function that puts a shard on the device, as rows of a, b and count.

    The shards stay there if they all fit, and otherwise it holds one at a time.
    """

    def load(path: Path) -> Tensor:
        return torch.from_numpy(np.stack(read_shard(path))).to(device)

    size = sum(path.stat().st_size for path in paths)
    return cache(load) if size <= min(memory, MAX_BYTES_ON_DEVICE) else load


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
        for array, tensor in zip(arrays, tensors, strict=True):
            tensor.copy_(torch.from_numpy(array))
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
        shards = write_fair_shards(job.pairs, Path(folder))
        load = shard_loader(shards, job.memory, device)
        progress = np.linspace(0, 1, trainer.epochs * len(shards) + 1).tolist()
        for epoch in range(len(losses), trainer.epochs):
            # Each epoch has its own stream, so that a resumed run draws the same numbers.
            rng = np.random.default_rng([trainer.seed, epoch])
            generator.manual_seed(int(rng.integers(1 << 62)))
            sums = np.zeros(2)
            order = rng.permutation(len(shards)).tolist()
            for done, number in enumerate(order, start=epoch * len(shards)):
                start, end = progress[done], progress[done + 1]
                sums += train_shard(load(shards[number]), start, end)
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
        advice = "lower `dim` or leave out `device`"
        raise EmbeddingError(f"training ran out of memory on {device}; {advice}") from None
