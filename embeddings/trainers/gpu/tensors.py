"""Moving arrays and runs to a device, and adding up a batch's steps."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from embeddings.arrays import Floats
from embeddings.cuda import cuda_problem
from embeddings.errors import EmbeddingError
from embeddings.trainers.kernels.sampling import Runs

TORCH_ON_CPU = "torch-cpu"  # the device name that runs this code without a GPU
WORDS_PER_MINIBATCH_RUN = 4  # a mini-batch has one run for every so many words of the vocabulary
MAX_MINIBATCH_RUNS = 16_384


class Minibatch(NamedTuple):
    """Runs that are trained on at once: a row per run, padded to the longest."""

    centres: Tensor  # (runs,)
    contexts: Tensor  # (runs, longest run)
    counts: Tensor  # (runs, longest run)
    mask: Tensor  # (runs, longest run): each example's weight, 1, or 0 for padding
    progress: float  # the share of the runs that came before it


def to_device(arrays: Sequence[Floats], name: str) -> list[Tensor]:
    """Copy the model's arrays to the device called `name`."""
    device = torch.device("cpu" if name == TORCH_ON_CPU else name)
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise EmbeddingError(f"this machine has no device {name!r}; leave out --device")
        problem = cuda_problem(name)
        if problem:
            raise EmbeddingError(f"torch cannot use the device {name!r}: {problem}")
    try:
        return [torch.from_numpy(array).to(device, copy=True) for array in arrays]
    except torch.OutOfMemoryError:
        size = sum(array.nbytes for array in arrays) / 1e9
        raise EmbeddingError(f"the model's {size:.1f} GB do not fit on {name}") from None


def copy_back(tensors: Sequence[Tensor], arrays: Sequence[Floats]) -> None:
    """Overwrite each array with the values of its tensor."""
    for tensor, array in zip(tensors, arrays, strict=True):
        torch.from_numpy(array).copy_(tensor)


def as_tensor(array: np.ndarray, device: torch.device) -> Tensor:
    """Move an array to `device`. Integers are widened there, since torch indexes with 64 bits."""
    tensor = torch.from_numpy(array).to(device)
    return tensor if tensor.is_floating_point() else tensor.long()


def minibatches(runs: Runs, vectors: Tensor) -> Iterator[Minibatch]:
    """Cut the runs into mini-batches, on the device of `vectors` (words, width).

    They are smaller for a small vocabulary, where more of their steps fall on the same rows.
    """
    size = min(max(len(vectors) // WORDS_PER_MINIBATCH_RUN, 1), MAX_MINIBATCH_RUNS)
    spans = as_tensor(runs.spans, vectors.device)
    examples = as_tensor(runs.examples, vectors.device)
    offsets = torch.arange(runs.longest, device=vectors.device)
    for first_run in range(0, len(spans), size):
        centres, starts, ends = spans[first_run : first_run + size].split(1, dim=1)
        positions = starts + offsets
        contexts, counts = examples[torch.minimum(positions, ends - 1)].unbind(dim=2)
        yield Minibatch(
            centres=centres[:, 0],
            contexts=contexts,
            counts=counts.float(),
            mask=(positions < ends).float(),
            progress=first_run / len(spans),
        )


def damping(rows: Tensor, rates: Tensor, row_count: int, limit: float) -> Tensor:
    """Return each step's factor: min(limit / the sum of `rates` on the step's row, 1).

    A mini-batch's steps all start from the same weights, so on a frequent word's row they would
    overshoot. `rows`, `rates` and the result have the same shape.
    """
    totals = rates.new_zeros(row_count).index_add_(0, rows.ravel(), rates.ravel())
    return (limit / totals[rows]).clamp(max=1)
