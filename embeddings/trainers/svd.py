"""A truncated SVD of the positive pointwise mutual information (Levy, Goldberg and Dagan).

An epoch is one step of subspace iteration, which multiplies by the matrix twice.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers.base import Job, Trainer
from embeddings.trainers.counts import LARGE_CORPUS, CorpusSize
from embeddings.trainers.rows import ROWS_PER_CHUNK, aligned_rows, remove_padding
from embeddings.trainers.start import StartRows
from embeddings.vectors.table import WordVectors

CONVERGED_EPOCHS = 4
QUICK_EPOCHS = 2  # on validation classes they scored the same
EXTRA_DIMENSIONS = 16  # they speed up the convergence of the last wanted ones
TABLE_ROWS = 2048  # a random row is the product of a row from each of two tables
NEGLIGIBLE = 1e-10  # relative to the largest squared singular value
START_NOISE = 1e-3  # relative to a start's values; it fills the directions that the start lacks


@dataclass(kw_only=True)
class Svd(Trainer):
    """A word's vector is its row of U√S. `alpha` smooths the contexts' frequencies."""

    TRAINS_ON: ClassVar[bool] = True

    alpha: float = 0.75

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return {"epochs": CONVERGED_EPOCHS if size.pairs < LARGE_CORPUS else QUICK_EPOCHS}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        from embeddings.trainers.ppmi import open_ppmi

        start = None if job.start is None else StartRows(job, job.start)
        vectors = self._first_vectors(job, start)
        contexts = aligned_rows(*vectors.shape)
        losses = job.restore([vectors])
        with open_ppmi(job, self.threads, self.alpha) as ppmi:
            for epoch in range(len(losses), self.epochs):
                ppmi.multiply(vectors, out=contexts, transposed=True)
                _orthogonalise(contexts, power=0)
                sum_of_squares = ppmi.multiply(contexts, out=vectors)
                squared_values = _orthogonalise(vectors, power=0.5)

                # The loss is the share of the matrix's sum of squares that the vectors leave out.
                explained = squared_values[: self.dim].sum()
                losses.append(float(1 - explained / sum_of_squares) if sum_of_squares else 0.0)
                job.progress((epoch + 1) / self.epochs)
                if job.is_checkpoint_due([vectors], epoch, self.epochs):
                    job.save([vectors], losses)

        matrix = remove_padding(vectors, self.dim)
        if start:
            return start.with_other_words(start.rotate_back(matrix)), losses
        return WordVectors(job.pairs.words, matrix), losses

    def _first_vectors(self, job: Job, start: StartRows | None) -> Floats:
        """Aligned rows that are random, or else span the same directions as the start's."""
        words = job.vocabulary_size
        rank = self.dim if start else min(self.dim + EXTRA_DIMENSIONS, words)
        vectors = aligned_rows(words, max(rank, self.dim))
        _fill_at_random(vectors[:, :rank], job.pairs.words, self.seed)
        if start and start.length:
            vectors *= START_NOISE * start.length / math.sqrt(self.dim)
            vectors[start.known, : self.dim] += start.matrix
            _orthogonalise(vectors, power=0)
        return vectors


def _fill_at_random(matrix: Floats, words: Sequence[str], seed: int) -> None:
    """Give each word a random row that depends on its spelling, and not on its id.

    A few steps do not reach the exact SVD. Starting from the same rows, trainings on similar
    corpora still end in nearly the same subspace, so their releases can be aligned.
    """
    tables = np.random.default_rng(seed).standard_normal((2, TABLE_ROWS, matrix.shape[1]))
    first, second = tables.astype(np.float32)
    hashes = np.array([zlib.crc32(word.encode()) for word in words])
    for start in range(0, len(words), ROWS_PER_CHUNK):
        high, low = np.divmod(hashes[start : start + ROWS_PER_CHUNK], TABLE_ROWS)
        matrix[start : start + ROWS_PER_CHUNK] = first[low] * second[high % TABLE_ROWS]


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
