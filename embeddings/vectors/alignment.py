"""Comparing two tables of word vectors, and rotating one onto the other (orthogonal Procrustes)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from embeddings.arrays import Floats, Integers, normalise_rows
from embeddings.errors import EmbeddingError
from embeddings.vectors.table import ROWS_PER_CHUNK, WordVectors

MIN_WORDS = 3
MAX_WORDS = 20_000
# With fewer words than this for each dimension, a rotation also fits their noise.
WORDS_PER_DIMENSION = 10

SAMPLE = 1000  # how many of the most used words stand for a whole table
MIN_COSINE_IN_ONE_SPACE = 0.5
MIN_SELF_MATCHES_IN_ONE_SPACE = 0.5  # a share of the sample
ROUNDING = 1e-5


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
    ranks = np.argsort(_rows_by_use(vectors))
    reference_ranks = np.argsort(_rows_by_use(reference))
    worse_rank = np.maximum(ranks[rows], reference_ranks[reference_rows])
    count = min(MAX_WORDS, max(len(shared) // 2, WORDS_PER_DIMENSION * vectors.dim))
    best = np.argsort(worse_rank, kind="stable")[:count]
    return rows[best], reference_rows[best]


def _rows_by_use(vectors: WordVectors) -> Integers:
    """The rows by number of users. Without those, the first words are the most frequent."""
    if vectors.users is None:
        return np.arange(len(vectors))
    return np.argsort(-vectors.users.astype(np.int64), kind="stable")


def _rotated_rows(matrix: Floats, rotation: Floats) -> Floats:
    """Multiply a chunk at a time, so that a matrix on disk is never read whole."""
    result = np.empty(matrix.shape, np.float32)
    for start in range(0, len(matrix), ROWS_PER_CHUNK):
        chunk = slice(start, start + ROWS_PER_CHUNK)
        result[chunk] = matrix[chunk] @ rotation
    return result


def _mean_cosine(unit_rows: Floats, others: Floats) -> float:
    return float((unit_rows * others).sum(axis=1).mean())


def words_by_use(vectors: WordVectors) -> list[str]:
    """The distinct words that have a vector, by number of users or else in the table's order."""
    order = _rows_by_use(vectors)
    has_vector = np.asarray(vectors.matrix.any(axis=1))
    return list(dict.fromkeys(vectors.words[row] for row in order.tolist() if has_vector[row]))


def cosines(first: WordVectors, second: WordVectors, words: Sequence[str]) -> Floats:
    """Each word's cosine between its two vectors, which must have the same dimension."""
    found = [(left * right).sum(axis=1) for left, right in _chunks(first, second, words)]
    return np.concatenate(found).clip(-1, 1)


def similarity_correlations(
    first: WordVectors, second: WordVectors, words: Sequence[str]
) -> Floats:
    """For each word, how its cosines with the first `SAMPLE` words correlate between the tables.

    No rotation changes this, and the tables may differ in dimension.
    """
    first_sample = _unit_rows(first, words[:SAMPLE])
    second_sample = _unit_rows(second, words[:SAMPLE])
    found = []
    for left, right in _chunks(first, second, words):
        before = _standardised(left @ first_sample.T)
        after = _standardised(right @ second_sample.T)
        found.append((before * after).sum(axis=1))
    return np.concatenate(found).clip(-1, 1)


def seem_in_one_space(first: WordVectors, second: WordVectors, words: Sequence[str]) -> bool:
    """Whether the first words are near their own other vector, and nearer than to other words'.

    A high cosine alone is not enough, since all the words of a table may lie in a narrow cone.
    """
    between = _unit_rows(first, words[:SAMPLE]) @ _unit_rows(second, words[:SAMPLE]).T
    own = between.diagonal()
    self_matches = own >= between.max(axis=1) - ROUNDING
    if own.mean() < MIN_COSINE_IN_ONE_SPACE:
        return False
    return bool(self_matches.mean() >= MIN_SELF_MATCHES_IN_ONE_SPACE)


def nearest_to_each(vectors: WordVectors, queries: Floats, count: int) -> list[list[str]]:
    """The words nearest to each row of `queries`, best first, in one pass over the table."""
    directions = normalise_rows(queries)
    best: list[list[tuple[float, int]]] = [[] for _ in directions]
    for start in range(0, len(vectors), ROWS_PER_CHUNK):
        chunk = normalise_rows(vectors.matrix[start : start + ROWS_PER_CHUNK])
        rows = np.flatnonzero(chunk.any(axis=1))
        for candidates, direction in zip(best, directions, strict=True):
            distances = 1 - (chunk @ direction)[rows]
            for place in np.argsort(distances, kind="stable")[:count]:
                candidates.append((float(distances[place]), start + int(rows[place])))
    return [[vectors.words[row] for _, row in sorted(each)[:count]] for each in best]


def _chunks(
    first: WordVectors, second: WordVectors, words: Sequence[str]
) -> Iterator[tuple[Floats, Floats]]:
    for start in range(0, len(words), SAMPLE):
        chunk = words[start : start + SAMPLE]
        yield _unit_rows(first, chunk), _unit_rows(second, chunk)


def _unit_rows(vectors: WordVectors, words: Sequence[str]) -> Floats:
    return normalise_rows(vectors.matrix[[vectors.rows[word] for word in words]])


def _standardised(rows: Floats) -> Floats:
    return normalise_rows(rows - rows.mean(axis=1, keepdims=True))
