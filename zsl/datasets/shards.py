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

MAX_ROWS_PER_READ = 4096


class Rows(Protocol):
    """A matrix that can be sliced by rows: an array, an HDF5 data set, or `FileRows`."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class FileRows:
    """A matrix that is stored row by row in a file, from the byte `offset` on."""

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
        heights = [part.shape[0] for part in parts]
        self._starts = np.cumsum([0, *heights])
        self.shape = int(self._starts[-1]), parts[0].shape[1]

    def __getitem__(self, rows: Integers) -> NDArray[np.float32]:
        part_numbers = np.searchsorted(self._starts, rows, side="right") - 1
        # Each run of consecutive rows within one part is read at once.
        skips_rows = np.diff(rows, prepend=-2) != 1
        changes_part = np.diff(part_numbers, prepend=-1) != 0
        grows_long = np.arange(len(rows)) % MAX_ROWS_PER_READ == 0
        run_starts = np.flatnonzero(skips_rows | changes_part | grows_long).tolist()

        result = np.empty((len(rows), self.shape[1]), np.float32)
        for start, end in pairwise([*run_starts, len(rows)]):
            number = part_numbers[start]
            first = int(rows[start] - self._starts[number])
            result[start:end] = self._parts[number][first : first + end - start]
        return result
