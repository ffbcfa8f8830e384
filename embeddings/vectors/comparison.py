"""Comparing two tables of vectors as they are, without rotating either."""

from collections.abc import Iterator, Sequence

import numpy as np

from embeddings.arrays import Floats, normalise_rows
from embeddings.vectors.table import ROWS_PER_CHUNK, WordVectors

SAMPLE = 1000  # how many of the most used words stand for a whole table
MIN_COSINE_IN_ONE_SPACE = 0.5
MIN_SELF_MATCHES_IN_ONE_SPACE = 0.5  # a share of the sample
ROUNDING = 1e-5


def words_by_use(vectors: WordVectors) -> list[str]:
    """The distinct words that have a vector, by number of users or else in the table's order."""
    order = np.arange(len(vectors))
    if vectors.users is not None:
        order = np.argsort(-vectors.users.astype(np.int64), kind="stable")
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
