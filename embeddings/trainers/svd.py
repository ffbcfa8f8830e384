"""A truncated SVD of the positive pointwise mutual information (Levy, Goldberg and Dagan).

An epoch is one step of subspace iteration, which reads the counts twice and never holds the matrix.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers.base import Job, Trainer
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.rows import FLOATS_PER_CACHE_LINE, ROWS_PER_MOVE
from embeddings.vectors.table import WordVectors

SPARE_DIMENSIONS = 16  # they speed up the convergence of the last wanted ones
NEGLIGIBLE = 1e-10  # against the largest squared singular value


@dataclass(kw_only=True)
class Svd(Trainer):
    """`alpha` smooths the contexts' frequencies. A word's vector is its row of U√S."""

    alpha: float = 0.75

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return {"epochs": 4}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        totals = np.maximum(job.totals, 1)
        rows = np.log(totals)
        columns = self.alpha * rows - np.log((job.totals**self.alpha).sum())
        shape = len(totals), min(self.dim + SPARE_DIMENSIONS, len(totals))
        left = np.random.default_rng(self.seed).standard_normal(shape, np.float32)
        losses = job.restore([left])
        for epoch in range(len(losses), self.epochs):
            _rotate(left, 0)
            self._multiply(job, columns, rows, left)
            _rotate(left, 0)
            squares = self._multiply(job, rows, columns, left)
            values = _rotate(left, 0.5)
            # The share of the matrix's sum of squares that the vectors leave out.
            losses.append(float(1 - values[: self.dim].sum() / squares) if squares else 0.0)
            job.progress((epoch + 1) / self.epochs)
            if len(losses) < self.epochs:
                job.save([left], losses)
        matrix = np.pad(left[:, : self.dim], [(0, 0), (0, max(self.dim - shape[1], 0))])
        return WordVectors(job.pairs.words, matrix), losses

    def _multiply(self, job: Job, rows: Floats, columns: Floats, x: Floats) -> float:
        """Replace `x` by Mx. Threads take columns, so their number changes no sum."""
        from embeddings.trainers.kernels.ppmi import add_product

        lines = math.ceil(x.shape[1] / FLOATS_PER_CACHE_LINE / self.threads)
        step = lines * FLOATS_PER_CACHE_LINE
        panels = [x[:, start : start + step] for start in range(0, x.shape[1], step)]
        given = [np.array(panel, order="C") for panel in panels]
        sums, squares = [np.zeros_like(panel) for panel in given], 0.0
        with ThreadPoolExecutor(len(panels)) as pool:
            for block in job.pairs.blocks():
                parts = [
                    pool.submit(add_product, *block, rows, columns, own, out)
                    for own, out in zip(given, sums, strict=True)
                ]
                squares += max(part.result() for part in parts)  # the same in every panel
        for panel, out in zip(panels, sums, strict=True):
            panel[:] = out
        return squares


def _rotate(matrix: Floats, power: float) -> Floats:
    """Turn USVᵀ into U·S^power in place, and return the squares of S, largest first."""
    chunks = np.split(matrix, range(ROWS_PER_MOVE, len(matrix), ROWS_PER_MOVE))
    widened = (chunk.astype(np.float64) for chunk in chunks)
    values, basis = np.linalg.eigh(sum(wide.T @ wide for wide in widened))
    values, basis = values[::-1], basis[:, ::-1]
    real = values > NEGLIGIBLE * values[0]
    change = (basis * real * np.where(real, values, 1) ** ((power - 1) / 2)).astype(np.float32)
    for chunk in chunks:
        chunk[:] = chunk @ change
    return values * real
