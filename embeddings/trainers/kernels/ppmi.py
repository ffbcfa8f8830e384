"""Products with the matrix of positive pointwise mutual information, made from the counts."""

import math

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import kernel, prefetch_row

LOOKAHEAD = 4  # how many pairs ahead rows are prefetched


def pmi_terms(word_totals: Floats, alpha: float = 0.75) -> tuple[Floats, Floats]:
    """The terms for which PMI[i, j] = log(count[i, j]) - word_terms[i] - context_terms[j]."""
    word_terms = np.log(np.maximum(word_totals, 1))
    return word_terms, alpha * word_terms - np.log((word_totals**alpha).sum())


@kernel
def add_product(
    a: Integers,
    b: Integers,
    counts: Integers,
    row_terms: Floats,
    column_terms: Floats,
    x: Floats,
    out: Floats,
) -> float:
    """Add these pairs' part of Mx to `out`, and return their part of the sum of M's squares.

        M[i, j] = max(log(count[i, j]) - row_terms[i] - column_terms[j], 0)

    Each pair gives both M[a, b] and M[b, a]. `a`, `b` and `counts` have shape (pairs,), the two
    terms (words,), and `x` and `out` (words, columns).
    """
    sum_of_squares = 0.0
    for pair in range(len(a)):
        if pair + LOOKAHEAD < len(a):
            prefetch_row(x, b[pair + LOOKAHEAD])
            prefetch_row(out, b[pair + LOOKAHEAD])
        first, second = np.uint32(a[pair]), np.uint32(b[pair])
        log_count = math.log(counts[pair])
        for row, column in ((first, second), (second, first)):
            value = np.float32(log_count - row_terms[row] - column_terms[column])
            if value > 0:
                sum_of_squares += float(value) ** 2
                for j in range(x.shape[1]):
                    out[row, j] += value * x[column, j]
    return sum_of_squares
