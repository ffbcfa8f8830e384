"""Moving a model's arrays to a device and back."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from embeddings.cuda import cuda_problem
from embeddings.errors import EmbeddingError

TORCH_ON_CPU = "torch-cpu"  # the device name that runs this code without a GPU


def to_device(arrays: Sequence[np.ndarray], name: str) -> list[Tensor]:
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


def copy_to_tensors(arrays: Sequence[np.ndarray], tensors: Sequence[Tensor]) -> None:
    """Overwrite each tensor with the values of its array."""
    for array, tensor in zip(arrays, tensors, strict=True):
        tensor.copy_(torch.from_numpy(array))


def copy_to_arrays(tensors: Sequence[Tensor], arrays: Sequence[np.ndarray]) -> None:
    """Overwrite each array with the values of its tensor."""
    for tensor, array in zip(tensors, arrays, strict=True):
        torch.from_numpy(array).copy_(tensor)
