"""Whether torch can use a CUDA card. `zsl` has the same check, as neither may import the other."""

import warnings


def cuda_problem(name: str) -> str | None:
    """Return why a small sum fails on this card, or None if it works.

    torch also counts a card whose driver is too old, or for whose architecture it has no kernels.
    """
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # they repeat the error, at length
            torch.ones(2, device=name).sum().item()
    except Exception as error:  # torch's errors for this share no other base class
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None
