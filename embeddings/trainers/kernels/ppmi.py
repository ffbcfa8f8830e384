"""Products with the matrix of positive pointwise mutual information, made from the counts."""

import math

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import kernel, prefetch_row

LOOKAHEAD = 4


@kernel
def add_product(
    a: Integers,
    b: Integers,
    counts: Integers,
    rows: Floats,
    columns: Floats,
    x: Floats,
    out: Floats,
) -> float:
    """Add these pairs' part of Mx to `out`, and return their part of the sum of M's squares.

    M[i, j] is log(count) - rows[i] - columns[j] where that is positive.
    """
    squares = 0.0
    for pair in range(len(a)):
        if pair + LOOKAHEAD < len(a):
            prefetch_row(x, b[pair + LOOKAHEAD])
            prefetch_row(out, b[pair + LOOKAHEAD])
        first, second, logarithm = np.uint32(a[pair]), np.uint32(b[pair]), math.log(counts[pair])
        for row, column in ((first, second), (second, first)):
            value = np.float32(logarithm - rows[row] - columns[column])
            if value > 0:
                squares += float(value) ** 2
                for j in range(x.shape[1]):
                    out[row, j] += value * x[column, j]
    return squares
