"""The classes or words that moved most between two sides, with their neighbours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from embeddings.arrays import Floats
from embeddings.vectors.comparison import nearest_to_each
from embeddings.vectors.table import WordVectors
from pipeline.workflows.diff_sides import Side

NEIGHBOURS = 5
DECIMALS = 4


def most_moved(
    keys: Sequence[str], measures: Mapping[str, Floats | None], ranked_by: str, top: int
) -> list[dict[str, Any]]:
    """A row for each of the `top` keys that are lowest in one of the measures."""
    ranking = measures[ranked_by]
    assert ranking is not None
    rows = []
    for place in np.argsort(ranking.round(DECIMALS), kind="stable")[:top]:
        row: dict[str, Any] = {"id": keys[place], "name": keys[place]}
        for name, values in measures.items():
            row[name] = None if values is None else round(float(values[place]), DECIMALS)
        rows.append(row)
    return rows


def word_neighbours(words: WordVectors, keys: Sequence[str]) -> list[dict[str, list[str]]]:
    """For each of these words, the nearest other words."""
    return [{"classes": [], "words": found} for found in _nearest_others(words, keys)]


def class_neighbours(
    side: Side, classes: WordVectors, ids: Sequence[str]
) -> list[dict[str, list[str]]]:
    """For each of these classes, the names of the nearest other classes, and the nearest words."""
    names = side.class_names()
    nearest_words: list[list[str]] = [[] for _ in ids]
    # A recipe that lays several vectors end to end leaves the words' space.
    if side.words is not None and side.words.dim == classes.dim:
        nearest_words = nearest_to_each(side.words, _rows_of(classes, ids), NEIGHBOURS)
    found = []
    for others, words in zip(_nearest_others(classes, ids), nearest_words, strict=True):
        found.append({"classes": [names[other] for other in others], "words": words})
    return found


def _nearest_others(table: WordVectors, keys: Sequence[str]) -> list[list[str]]:
    nearest = nearest_to_each(table, _rows_of(table, keys), NEIGHBOURS + 1)
    found = []
    for key, candidates in zip(keys, nearest, strict=True):
        found.append([each for each in candidates if each != key][:NEIGHBOURS])
    return found


def _rows_of(table: WordVectors, keys: Sequence[str]) -> Floats:
    return table.matrix[[table.rows[key] for key in keys]]
