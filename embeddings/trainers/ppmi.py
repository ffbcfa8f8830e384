"""The matrix of positive pointwise mutual information (PPMI), which is never held whole."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from embeddings.arrays import Floats
from embeddings.trainers.base import Job
from embeddings.trainers.kernels.ppmi import add_product
from embeddings.trainers.kernels.runs import RepeatedPairs, arrange_runs
from embeddings.trainers.rows import aligned_rows
from embeddings.trainers.schedule import Batching, Schedule, Tile, open_schedule
from embeddings.trainers.shards import MAX_COUNT

WHOLE_ROWS = 1 << 30  # as a run size; see `schedule.Batching`
GROUPS = 8


class Ppmi:
    """M[i, j] = max(log(count[i, j]) - word_terms[i] - context_terms[j], 0)."""

    def __init__(self, schedule: Schedule, word_totals: Floats, alpha: float) -> None:
        self._schedule = schedule
        self._terms = _pmi_terms(word_totals, alpha)

    def multiply(self, x: Floats, out: Floats, transposed: bool = False) -> float:
        """Set `out` to Mx, and return the sum of M's squares. Both come from `aligned_rows`."""
        row_terms, column_terms = self._terms[::-1] if transposed else self._terms

        def add_tiles(tiles: tuple[Tile, ...]) -> float:
            return sum(add_product(tile.load(), row_terms, column_terms, x, out) for tile in tiles)

        out[:] = 0
        sum_of_squares = 0.0
        for step in range(self._schedule.steps):
            # `x` is only read, so a thread need not wait for the others between its tiles.
            by_thread = zip(*self._schedule.rounds(step), strict=True)
            sum_of_squares += sum(self._schedule.pool.map(add_tiles, by_thread))
        return sum_of_squares


@contextmanager
def open_ppmi(job: Job, threads: int, alpha: float) -> Iterator[Ppmi]:
    """The matrix of a job's pairs. `alpha` smooths the contexts' frequencies."""
    with open_schedule(job, Batching(WHOLE_ROWS, GROUPS), threads, seed=0) as schedule:
        yield Ppmi(schedule, job.word_totals, alpha)


def context_sums(job: Job, rows: Floats, wanted: NDArray[np.bool_]) -> Floats:
    """For each wanted word, the sum of its contexts' rows, weighted by PPMI. Others get zeros."""
    words, dim = rows.shape
    x, sums = aligned_rows(words, dim), aligned_rows(words, dim)
    x[:, :dim] = rows
    terms = _pmi_terms(job.word_totals, alpha=0.75)
    centres = np.flatnonzero(wanted)
    for a, b, counts in job.pairs.blocks():
        kept = wanted[a] | wanted[b]
        once = np.ones(kept.sum(), np.int32)
        amounts = np.minimum(counts[kept], MAX_COUNT).astype(np.int32)
        pairs = RepeatedPairs(a[kept].astype(np.int32), b[kept].astype(np.int32), once, amounts)
        runs = arrange_runs([pairs], centres, words, WHOLE_ROWS, by_chance=False, seed=0)
        add_product(runs, *terms, x, sums)
    return sums[:, :dim]


def _pmi_terms(word_totals: Floats, alpha: float) -> tuple[Floats, Floats]:
    word_terms = np.log(np.maximum(word_totals, 1))
    context_terms = alpha * word_terms - np.log((word_totals**alpha).sum())
    return word_terms.astype(np.float32), context_terms.astype(np.float32)
