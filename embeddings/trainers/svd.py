"""A truncated SVD of the positive pointwise mutual information (Levy, Goldberg and Dagan).

An epoch is one step of subspace iteration, which reads the counts twice and never holds the matrix.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers.base import Job, Trainer
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.rows import FLOATS_PER_CACHE_LINE, ROWS_PER_CHUNK
from embeddings.trainers.start import StartRows
from embeddings.vectors.table import WordVectors

EXTRA_DIMENSIONS = 16  # they speed up the convergence of the last wanted ones
NEGLIGIBLE = 1e-10  # relative to the largest squared singular value
START_NOISE = 1e-3  # relative to a start's values; it fills the directions that the start lacks


@dataclass(kw_only=True)
class Svd(Trainer):
    """A word's vector is its row of U√S. `alpha` smooths the contexts' frequencies."""

    TRAINS_ON: ClassVar[bool] = True

    alpha: float = 0.75

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return {"epochs": 4}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        from embeddings.trainers.kernels.ppmi import pmi_terms

        word_terms, context_terms = pmi_terms(job.word_totals, self.alpha)
        start = None if job.start is None else StartRows(job, job.start)
        rank = self.dim if start else min(self.dim + EXTRA_DIMENSIONS, job.vocabulary_size)
        rng = np.random.default_rng(self.seed)
        vectors = rng.standard_normal((job.vocabulary_size, rank), np.float32)
        if start and start.length:
            vectors *= START_NOISE * start.length / math.sqrt(self.dim)
            vectors[start.known] += start.matrix
        losses = job.restore([vectors])
        for epoch in range(len(losses), self.epochs):
            # Multiply by the transposed PPMI matrix, and then by the matrix itself.
            _orthogonalise(vectors, power=0)
            self._multiply(job, context_terms, word_terms, vectors)
            _orthogonalise(vectors, power=0)
            sum_of_squares = self._multiply(job, word_terms, context_terms, vectors)
            squared_values = _orthogonalise(vectors, power=0.5)

            # The loss is the share of the matrix's sum of squares that the vectors leave out.
            explained = squared_values[: self.dim].sum()
            losses.append(float(1 - explained / sum_of_squares) if sum_of_squares else 0.0)
            job.progress((epoch + 1) / self.epochs)
            if epoch + 1 < self.epochs:
                job.save([vectors], losses)

        missing_columns = max(self.dim - rank, 0)  # if there are fewer words than dimensions
        matrix = np.pad(vectors[:, : self.dim], [(0, 0), (0, missing_columns)])
        if start:
            return start.with_other_words(start.rotate_back(matrix)), losses
        return WordVectors(job.pairs.words, matrix), losses

    def _multiply(self, job: Job, row_terms: Floats, column_terms: Floats, x: Floats) -> float:
        """Replace `x` by Mx, for the M of `add_product`, and return the sum of M's squares.

        Each thread takes a panel of `x`'s columns, so the number of threads changes no sum.
        """
        from embeddings.trainers.kernels.ppmi import add_product

        cache_lines = math.ceil(x.shape[1] / FLOATS_PER_CACHE_LINE / self.threads)
        width = cache_lines * FLOATS_PER_CACHE_LINE
        panels = [x[:, start : start + width] for start in range(0, x.shape[1], width)]
        copies = [np.array(panel, order="C") for panel in panels]
        products = [np.zeros_like(copy) for copy in copies]
        sum_of_squares = 0.0
        with ThreadPoolExecutor(len(panels)) as pool:
            for a, b, counts in job.pairs.blocks():
                futures = [
                    pool.submit(add_product, a, b, counts, row_terms, column_terms, copy, product)
                    for copy, product in zip(copies, products, strict=True)
                ]
                results = [future.result() for future in futures]
                sum_of_squares += results[0]  # every panel gives the same
        for panel, product in zip(panels, products, strict=True):
            panel[:] = product
        return sum_of_squares


def _orthogonalise(matrix: Floats, power: float) -> Floats:
    """Turn `matrix` = USVᵀ into U·S^power in place, and return S², largest first.

    The columns of negligible singular values become zeros.
    """
    chunks = np.split(matrix, range(ROWS_PER_CHUNK, len(matrix), ROWS_PER_CHUNK))
    gram = np.zeros((matrix.shape[1], matrix.shape[1]))
    for chunk in chunks:
        precise = chunk.astype(np.float64)
        gram += precise.T @ precise
    eigenvalues, eigenvectors = np.linalg.eigh(gram)  # S² and V, smallest first
    eigenvalues, eigenvectors = eigenvalues[::-1], eigenvectors[:, ::-1]

    significant = eigenvalues > NEGLIGIBLE * eigenvalues[0]
    scales = np.where(significant, eigenvalues, 1) ** ((power - 1) / 2)
    scales[~significant] = 0
    transform = (eigenvectors * scales).astype(np.float32)
    for chunk in chunks:
        chunk[:] = chunk @ transform
    return np.where(significant, eigenvalues, 0)
