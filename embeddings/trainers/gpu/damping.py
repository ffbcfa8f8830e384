"""Scaling down a mini-batch's steps on the rows of frequent words."""

from torch import Tensor


def damping(rows: Tensor, rates: Tensor, row_count: int, limit: float) -> Tensor:
    """Return each step's factor: min(limit / the sum of `rates` on the step's row, 1).

    A mini-batch's steps all start from the same weights, so on a frequent word's row they would
    overshoot. `rows`, `rates` and the result have the same shape.
    """
    totals = rates.new_zeros(row_count).index_add_(0, rows.ravel(), rates.ravel())
    return (limit / totals[rows]).clamp(max=1)
