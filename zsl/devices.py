"""Where torch runs."""

import logging
import re
import warnings
from functools import cache
from typing import TYPE_CHECKING

from zsl.errors import DatasetError

if TYPE_CHECKING:
    import torch

DEVICE = re.compile(r"auto|cpu|mps|cuda(:\d{1,2})?")

log = logging.getLogger("tagvec")


def pick_device(name: str = "auto") -> "torch.device":
    """The named device, or for "auto" the first that works of CUDA, MPS and the CPU."""
    import torch

    if name == "auto":
        return torch.device(_best_device())

    present = _cuda_devices()
    if present:
        present.append("cuda")
    if torch.backends.mps.is_available():
        present.append("mps")
    present.append("cpu")
    if name not in present:
        raise DatasetError(f"this machine has no device {name!r}; it has {', '.join(present)}")
    if name.startswith("cuda"):
        problem = _cuda_problem(name)
        if problem:
            raise DatasetError(f"torch cannot use the device {name!r}: {problem}")
    return torch.device(name)


@cache
def _best_device() -> str:
    """Cached, so that a process says only once why it uses no GPU."""
    import torch

    problems = []
    for name in _cuda_devices():
        problem = _cuda_problem(name)
        if not problem:
            return name
        problems.append(f"{name}: {problem}")
    if torch.backends.mps.is_available():
        return "mps"
    if problems:
        log.warning("running on the CPU, since torch cannot use %s", problems[0])
    return "cpu"


def _cuda_devices() -> list[str]:
    import torch

    return [f"cuda:{number}" for number in range(torch.cuda.device_count())]


def _cuda_problem(name: str) -> str | None:
    """Why a small sum fails on this card, or None if it works.

    torch also counts a card whose driver is too old, or for whose architecture it has no kernels.
    """
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # they repeat the error, at length
            torch.ones(2, device=name).sum().item()
    except Exception as error:  # torch's errors for this share no other base class
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None
