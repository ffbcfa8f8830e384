"""Where torch runs."""

import re
from typing import TYPE_CHECKING

from zsl.errors import DatasetError

if TYPE_CHECKING:
    import torch

DEVICE = re.compile(r"auto|cpu|mps|cuda(:\d{1,2})?")


def pick_device(name: str = "auto") -> "torch.device":
    """The named device, or for "auto" the first that is present of CUDA, MPS and the CPU."""
    import torch

    present = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if present:
        present.append("cuda")
    if torch.backends.mps.is_available():
        present.append("mps")
    present.append("cpu")

    if name == "auto":
        return torch.device(present[0])
    if name not in present:
        raise DatasetError(f"this machine has no device {name!r}; it has {', '.join(present)}")
    return torch.device(name)
