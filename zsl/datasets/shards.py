"""Rows of features that stay on disk.

They are read, not memory-mapped, so that a pass over 10 GB leaves none of it resident.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Integers


class Rows(Protocol):
    """A matrix that can be sliced by rows: an array, an HDF5 data set, or `FileRows`."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class FileRows:
    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        first, last, _ = rows.indices(self.shape[0])
        width = self.shape[1]
        start = self.offset + first * width * self.dtype.itemsize
        values = np.fromfile(self.path, self.dtype, (last - first) * width, offset=start)
        return values.reshape(-1, width)


class Shards:
    """Matrices of one width, indexed as if they were stacked."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape = int(self._starts[-1]), parts[0].shape[1]

    def __getitem__(self, rows: Integers) -> NDArray[np.float32]:
        taken = np.empty((len(rows), self.shape[1]), np.float32)
        homes = np.searchsorted(self._starts, rows, "right") - 1
        breaks = np.flatnonzero(
            (np.diff(rows, prepend=-2) != 1) | (np.diff(homes, prepend=-1) != 0)
        )
        for start, end in pairwise([*breaks.tolist(), len(rows)]):
            first = int(rows[start] - self._starts[homes[start]])
            taken[start:end] = self._parts[homes[start]][first : first + end - start]
        return taken
