"""Rotating word vectors onto others, by orthogonal Procrustes on the words that both hold."""

from dataclasses import dataclass, replace

import numpy as np

from embeddings.arrays import Floats, Integers, normalise_rows
from embeddings.errors import EmbeddingError
from embeddings.vectors.table import ROWS_PER_CHUNK, WordVectors

MIN_WORDS = 3
MAX_WORDS = 20_000
# With fewer words than this for each dimension, a rotation also fits their noise.
WORDS_PER_DIMENSION = 10


@dataclass(frozen=True, eq=False)
class Alignment:
    """An orthogonal matrix that takes vectors into a reference's space, and how well it does."""

    rotation: Floats  # (dim, dim), applied as `rows @ rotation`
    words: int  # how many it was fitted on
    cosine_before: float  # the mean over those words, each against itself in the reference
    cosine_after: float

    def apply(self, vectors: WordVectors) -> WordVectors:
        """Rotate every row of the vectors. Lengths and cosines among them stay as they were."""
        return rotated(vectors, self.rotation)


def rotated(vectors: WordVectors, rotation: Floats) -> WordVectors:
    """A copy of the vectors with all their kinds of row multiplied by `rotation`."""
    result = replace(vectors, matrix=_rotated_rows(vectors.matrix, rotation))
    if vectors.subwords:
        ngrams = _rotated_rows(vectors.subwords.matrix, rotation)
        result = replace(result, subwords=replace(vectors.subwords, matrix=ngrams))
    if vectors.originals is not None:
        result = replace(result, originals=_rotated_rows(vectors.originals, rotation))
    if vectors.tag_axes is not None:
        result = replace(result, tag_axes=_rotated_rows(vectors.tag_axes, rotation))
    return result


def align(vectors: WordVectors, reference: WordVectors) -> Alignment:
    """Find the rotation that brings the best-supported shared words closest to the reference."""
    if vectors.dim != reference.dim:
        raise EmbeddingError(
            f"vectors of {vectors.dim} dimensions cannot be rotated onto ones of {reference.dim}"
        )
    rows, reference_rows = _anchor_rows(vectors, reference)
    source = normalise_rows(vectors.matrix[rows].astype(np.float64))
    target = normalise_rows(reference.matrix[reference_rows].astype(np.float64))
    has_vector = source.any(axis=1) & target.any(axis=1)
    source = source[has_vector]
    target = target[has_vector]

    # A tiny vocabulary spans few directions, so half of its words are enough.
    needed = max(MIN_WORDS, min(vectors.dim, len(vectors) // 2))
    if len(source) < needed:
        raise EmbeddingError(
            f"the two sets of vectors share {len(source):,} words, and a rotation needs {needed:,}"
        )
    left, _, right = np.linalg.svd(source.T @ target)
    rotation = left @ right
    return Alignment(
        rotation=rotation.astype(np.float32),
        words=len(source),
        cosine_before=_mean_cosine(source, target),
        cosine_after=_mean_cosine(source @ rotation, target),
    )


def _anchor_rows(vectors: WordVectors, reference: WordVectors) -> tuple[Integers, Integers]:
    """The rows, in each table, of the better-supported half of the shared words."""
    shared = [word for word in vectors.rows if word in reference]
    rows = np.array([vectors.rows[word] for word in shared], np.int64)
    reference_rows = np.array([reference.rows[word] for word in shared], np.int64)
    worse_rank = np.maximum(_ranks(vectors)[rows], _ranks(reference)[reference_rows])
    count = min(MAX_WORDS, max(len(shared) // 2, WORDS_PER_DIMENSION * vectors.dim))
    best = np.argsort(worse_rank, kind="stable")[:count]
    return rows[best], reference_rows[best]


def _ranks(vectors: WordVectors) -> Integers:
    """Each row's place by number of users. Without those, the first words are the most frequent."""
    if vectors.users is None:
        return np.arange(len(vectors))
    by_users = np.argsort(-vectors.users.astype(np.int64), kind="stable")
    return np.argsort(by_users)


def _rotated_rows(matrix: Floats, rotation: Floats) -> Floats:
    """Multiply a chunk at a time, so that a matrix on disk is never read whole."""
    result = np.empty(matrix.shape, np.float32)
    for start in range(0, len(matrix), ROWS_PER_CHUNK):
        chunk = slice(start, start + ROWS_PER_CHUNK)
        result[chunk] = matrix[chunk] @ rotation
    return result


def _mean_cosine(unit_rows: Floats, others: Floats) -> float:
    return float((unit_rows * others).sum(axis=1).mean())
