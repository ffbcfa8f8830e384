"""Array types shared across the package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]

MAX_VALUE = 1e15


def normalise_rows(matrix: Floats) -> Floats:
    """Scale each row to length 1. Rows of zeros stay zeros."""
    lengths = np.linalg.norm(matrix, axis=-1, keepdims=True)
    return matrix / np.where(lengths > 0, lengths, 1)


def power_normalise(matrix: Floats, power: float = 0.5) -> Floats:
    """Raise each value's size to the power, keeping its sign, and scale each row to length 1."""
    return normalise_rows(np.copysign(np.abs(matrix) ** power, matrix))


def first_unusable_row(matrix: NDArray[Any]) -> tuple[int, str] | None:
    """The first row whose length float32 cannot give, and what it holds."""
    sizes = np.maximum(matrix.max(axis=1).astype(float), -matrix.min(axis=1).astype(float))
    usable = (sizes == 0) | ((sizes >= 1 / MAX_VALUE) & (sizes <= MAX_VALUE))
    if usable.all():
        return None
    row = int(usable.argmin())
    if not np.isfinite(sizes[row]):
        return row, "NaN or infinity"
    return row, f"values of a size outside {1 / MAX_VALUE:g} to {MAX_VALUE:g}"
