"""Adding up a sparse matrix one row at a time, which is how shards are both counted and merged."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from embeddings.arrays import Integers
from embeddings.trainers.counts import PairBlock

ANYONE = -1  # a voter whose every vote counts


class Votes(NamedTuple):
    """Row `first + r` has the spans from `bounds[r]` to `bounds[r + 1]`.

    A span is a start and a stop in `columns`, and a voter, who counts once for each cell. One
    voter's spans are next to each other. Without `amounts`, each vote is worth 1.
    """

    first: int
    bounds: Integers
    spans: Integers
    columns: Integers
    amounts: Integers | None = None


def sum_rows(votes: Votes, size: int, most: int) -> PairBlock:
    """The cells right of the diagonal, sorted. There are at `most` this many."""
    out = PairBlock(np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most, np.int64))
    sums = np.zeros(size, np.int64), np.full(size, ANYONE, np.int32)
    # A bit for each column that is not zero, and one for each 64 of those, list them in order.
    marks = np.zeros(size // 64 + 1, np.uint64), np.zeros(size // 4096 + 1, np.uint64)
    end = _sum_rows(*votes, sums, marks, out)
    return PairBlock(*(column[:end] for column in out))


def cut(sizes: Integers, limit: int) -> list[tuple[int, int]]:
    """Consecutive ranges whose sizes add up to about `limit`."""
    changes = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // limit)) + 1
    edges = [0, *changes.tolist(), len(sizes)]
    return list(pairwise(edges))


@njit(nogil=True, cache=True)
def _sum_rows(
    first: int,
    bounds: Integers,
    spans: Integers,
    columns: Integers,
    amounts: Integers | None,
    sums: tuple[Integers, Integers],
    marks: tuple[Any, Any],
    out: PairBlock,
) -> int:
    (totals, voters), (fine, coarse), (out_a, out_b, out_counts) = sums, marks, out
    one, six, low_bits, end = np.uint64(1), np.uint64(6), np.uint64(63), 0
    for row in range(len(bounds) - 1):
        if bounds[row] == bounds[row + 1]:
            continue
        a = first + row
        for span in range(bounds[row], bounds[row + 1]):
            voter = spans[span, 2]
            for at in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1])):
                if columns[at] > a:
                    b = np.uint64(columns[at])
                    counts = (voter == ANYONE) | (voters[b] != voter)
                    totals[b] += counts if amounts is None else counts * amounts[at]
                    voters[b] = voter
                    fine[b >> six] |= one << (b & low_bits)
                    coarse[b >> six >> six] |= one << (b >> six & low_bits)
        for high in range(a // 4096, len(coarse)):
            while coarse[high]:
                middle = high * 64 + np.int64(trailing_zeros(coarse[high]))
                coarse[high] &= coarse[high] - one
                bits, fine[middle] = fine[middle], 0
                while bits:
                    column = middle * 64 + np.int64(trailing_zeros(bits))
                    bits &= bits - one
                    out_a[end], out_b[end], out_counts[end] = a, column, totals[column]
                    totals[column], voters[column] = 0, ANYONE
                    end += 1
    return end
