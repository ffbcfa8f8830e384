"""Matrices laid out for the kernels, and turned into plain ones without a second copy."""

import math

import numpy as np

from embeddings.arrays import Floats, Integers

FLOATS_PER_CACHE_LINE = 16
ROWS_PER_MOVE = 4096


def aligned_rows(rows: int, dim: int) -> Floats:
    """A matrix of zeros whose rows are padded to whole cache lines, and start on one.

    The padding stays zero under every update, so kernels may work on whole rows.
    """
    width = math.ceil(dim / FLOATS_PER_CACHE_LINE) * FLOATS_PER_CACHE_LINE
    memory = np.zeros(rows * width + FLOATS_PER_CACHE_LINE, np.float32)
    skip = -memory.ctypes.data // memory.itemsize % FLOATS_PER_CACHE_LINE
    return memory[skip : skip + rows * width].reshape(rows, width)


def randomise(matrix: Floats, dim: int, rng: np.random.Generator) -> Floats:
    """Fill aligned rows uniformly within 1/dim of zero."""
    rng.random(dtype=np.float32, out=matrix)
    matrix -= 0.5
    matrix *= 2 / dim
    matrix[:, dim:] = 0
    return matrix


def unpadded(matrix: Floats, dim: int, used: int | None = None) -> Floats:
    """The same memory without its padding. Only the first `used` rows keep their values."""
    plain = matrix.reshape(-1)[: len(matrix) * dim].reshape(-1, dim)
    for start in range(0, len(matrix) if used is None else used, ROWS_PER_MOVE):
        plain[start : start + ROWS_PER_MOVE] = matrix[start : start + ROWS_PER_MOVE, :dim]
    return plain


def spread(matrix: Floats, places: Integers) -> None:
    """Move the first rows to their ascending `places`, and zero all the others."""
    for start in reversed(range(0, len(places), ROWS_PER_MOVE)):
        own = places[start : start + ROWS_PER_MOVE]
        matrix[own] = matrix[start : start + len(own)].copy()
    matrix[np.setdiff1d(np.arange(len(matrix)), places, assume_unique=True)] = 0
