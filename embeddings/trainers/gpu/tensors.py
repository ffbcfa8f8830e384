"""Moving arrays and runs to a device, and adding up a batch's steps."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from embeddings.arrays import Floats
from embeddings.errors import EmbeddingError
from embeddings.trainers.kernels.sampling import Runs

TORCH_ON_CPU = "torch-cpu"
WORDS_PER_RUN_IN_BATCH, MAX_BATCH = 4, 16_384


class Batch(NamedTuple):
    """A row per run, padded to the longest. `present` is 0 for the padding."""

    centres: Tensor
    contexts: Tensor
    counts: Tensor
    present: Tensor
    done: float  # the share of the runs before it


def to_device(arrays: Sequence[Floats], name: str) -> list[Tensor]:
    device = torch.device("cpu" if name == TORCH_ON_CPU else name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise EmbeddingError(f"this machine has no device {name!r}; leave out --device")
    try:
        return [torch.from_numpy(array).to(device, copy=True) for array in arrays]
    except torch.OutOfMemoryError:
        size = sum(array.nbytes for array in arrays) / 1e9
        raise EmbeddingError(f"the model's {size:.1f} GB do not fit on {name}") from None


def copy_back(tensors: Sequence[Tensor], arrays: Sequence[Floats]) -> None:
    for tensor, array in zip(tensors, arrays, strict=True):
        torch.from_numpy(array).copy_(tensor)


def beside(model: Tensor, array: np.ndarray) -> Tensor:
    """Integers are widened on the device, since torch indexes with 64 bits."""
    tensor = torch.from_numpy(array).to(model.device)
    return tensor if tensor.is_floating_point() else tensor.long()


def batches(runs: Runs, model: Tensor) -> Iterator[Batch]:
    """Smaller for a small vocabulary, where more of a batch's steps fall on the same rows."""
    size = min(max(len(model) // WORDS_PER_RUN_IN_BATCH, 1), MAX_BATCH)
    spans, examples = beside(model, runs.spans), beside(model, runs.examples)
    offsets = torch.arange(int((runs.spans[:, 2] - runs.spans[:, 1]).max()), device=model.device)
    for start in range(0, len(spans), size):
        centres, first, end = spans[start : start + size].split(1, dim=1)
        contexts, counts = examples[torch.minimum(first + offsets, end - 1)].unbind(dim=2)
        present = (first + offsets < end).float()
        yield Batch(centres[:, 0], contexts, counts.float(), present, start / len(spans))


def damping(rows: Tensor, loads: Tensor, size: int, limit: float) -> Tensor:
    """What to scale each step by, so that the `loads` on no row add up to more than `limit`.

    A batch's steps cannot see each other, so on a frequent word's row they would overshoot.
    """
    totals = loads.new_zeros(size).index_add_(0, rows.ravel(), loads.ravel())
    return (limit / totals[rows]).clamp(max=1)
