"""Where torch runs."""

import re
from typing import TYPE_CHECKING

from zsl.errors import DatasetError

if TYPE_CHECKING:
    import torch

DEVICE = re.compile(r"auto|cpu|mps|cuda(:\d{1,2})?")


def pick_device(name: str = "auto") -> "torch.device":
    import torch

    present = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present += ["cuda"] * bool(present) + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if name != "auto" and name not in present:
        raise DatasetError(f"this machine has no device {name!r}; it has {', '.join(present)}")
    return torch.device(present[0] if name == "auto" else name)
