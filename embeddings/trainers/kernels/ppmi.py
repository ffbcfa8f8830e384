"""Products with the matrix of positive pointwise mutual information, made from the counts."""

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers.kernels.primitives import kernel, log_count, row_address
from embeddings.trainers.kernels.runs import Runs
from embeddings.trainers.kernels.simd import add_rows

LOOKAHEAD = 8  # how many examples ahead rows are prefetched


@kernel(_nrt=False)
def add_product(
    runs: Runs, row_terms: Floats, column_terms: Floats, x: Floats, out: Floats
) -> float:
    """Add these examples' part of Mx to `out`, and return their part of the sum of M's squares.

        M[i, j] = max(log(count[i, j]) - row_terms[i] - column_terms[j], 0)

    The terms have shape (words,). `x` and `out` have shape (words, width), from `aligned_rows`.
    """
    spans, examples = runs
    row_bytes = x.strides[0]
    last_example = len(examples) - 1
    sum_of_squares = 0.0

    def entry(example: int, end: int, row_term: np.float32) -> np.float32:
        if example >= end:
            return np.float32(0)
        column_term = column_terms[np.uint32(examples[example, 0])]
        return max(log_count(examples[example, 1]) - row_term - column_term, np.float32(0))

    def x_row(example: int) -> np.intp:
        return row_address(x, examples[min(example, last_example), 0])

    for run in range(len(spans)):
        row, start, end = spans[run, 0], spans[run, 1], spans[run, 2]
        term = row_terms[row]
        next_out = row_address(out, spans[min(run + 1, len(spans) - 1), 0])
        for i in range(start, end, 4):
            values = (
                entry(i, end, term),
                entry(i + 1, end, term),
                entry(i + 2, end, term),
                entry(i + 3, end, term),
            )
            four = x_row(i), x_row(i + 1), x_row(i + 2), x_row(i + 3)
            ahead = i + LOOKAHEAD
            prefetch = x_row(ahead), x_row(ahead + 1), x_row(ahead + 2), x_row(ahead + 3), next_out
            add_rows(row_address(out, row), four, values, row_bytes, prefetch)
            for value in values:
                sum_of_squares += float(value * value)
    return sum_of_squares
