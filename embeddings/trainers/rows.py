"""Matrices laid out for the kernels, and turned into plain ones without a second copy."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from embeddings.arrays import Floats, Integers

FLOATS_PER_CACHE_LINE = 16
ROWS_PER_CHUNK = 4096
POOL_SIZE = 1 << 20


def aligned_rows(rows: int, dim: int, dtype: DTypeLike = np.float32) -> Floats:
    """A matrix of zeros whose rows are padded to whole cache lines, and start on one.

    The padding stays zero under every update, so kernels may work on whole rows.
    """
    width = math.ceil(dim / FLOATS_PER_CACHE_LINE) * FLOATS_PER_CACHE_LINE
    memory = np.zeros(rows * width + FLOATS_PER_CACHE_LINE, dtype)
    # The number of floats up to the next cache line.
    skip = -memory.ctypes.data // memory.itemsize % FLOATS_PER_CACHE_LINE
    return memory[skip : skip + rows * width].reshape(rows, width)


def randomise(matrix: Floats, dim: int, rng: np.random.Generator) -> Floats:
    """Fill aligned rows uniformly within 1/dim of zero."""
    # Each row is copied from a random place in one pool, which is much quicker than drawing it.
    pool = (rng.random(POOL_SIZE, np.float32) - 0.5) * (2 / dim)
    choices = sliding_window_view(pool.astype(matrix.dtype), dim)
    for start in range(0, len(matrix), ROWS_PER_CHUNK):
        rows = matrix[start : start + ROWS_PER_CHUNK]
        rows[:, :dim] = choices[rng.integers(len(choices), size=len(rows))]
    return matrix


def remove_padding(matrix: Floats, dim: int, used: int | None = None) -> Floats:
    """Compact the rows to `dim` columns in place. Only the first `used` keep their values."""
    compact = matrix.reshape(-1)[: len(matrix) * dim].reshape(-1, dim)
    if used is None:
        used = len(matrix)
    for start in range(0, used, ROWS_PER_CHUNK):
        compact[start : start + ROWS_PER_CHUNK] = matrix[start : start + ROWS_PER_CHUNK, :dim]
    return compact


def scatter_rows(matrix: Floats, destinations: Integers) -> None:
    """Move row i to row `destinations[i]` in place, and zero the rest. Destinations ascend."""
    # Last rows first, so that none is overwritten before it has moved.
    for start in reversed(range(0, len(destinations), ROWS_PER_CHUNK)):
        chunk = destinations[start : start + ROWS_PER_CHUNK]
        matrix[chunk] = matrix[start : start + len(chunk)].copy()
    other_rows = np.setdiff1d(np.arange(len(matrix)), destinations, assume_unique=True)
    matrix[other_rows] = 0
