"""Matching class names with the words of any vectors."""

from collections.abc import Iterable
from pathlib import Path

from embeddings.recipes.base import ClassText, Phrase
from embeddings.recipes.name import NameRecipe
from embeddings.vectors.formats import read_vectors
from embeddings.vectors.table import WordVectors
from pipeline.corpus.words import STOP_WORDS, joined, split_words
from pipeline.errors import InputError


def class_text(synonyms: Iterable[str]) -> ClassText:
    phrases = []
    for synonym in synonyms:
        if words := split_words(synonym):
            telling = [word for word in words if word not in STOP_WORDS]
            phrases.append(Phrase(tuple(telling or words), "".join(words)))
    return ClassText(tuple(dict.fromkeys(phrases)))


def vectors_for(texts: Iterable[ClassText], path: Path) -> WordVectors:
    """Read just the words of `texts`, under their normalised spellings."""
    wanted = {form for text in texts for form in text.forms}
    return respelled(read_vectors(path, lambda word: joined(word) in wanted))


def respelled(vectors: WordVectors) -> WordVectors:
    """Let a file's `Ivory_Gull` stand for `ivorygull`, unless it has that very word too."""
    rows: dict[str, int] = {}
    for row, word in enumerate(vectors.words):
        spelling = joined(word)
        rows.setdefault(spelling, vectors.rows.get(spelling, row))
    return WordVectors(list(rows), vectors.matrix[list(rows.values())], vectors.subwords)


def nearest_words(
    vectors: WordVectors, query: str, count: int
) -> tuple[list[tuple[str, float]], tuple[str, ...]]:
    """The neighbours of a word, or of a phrase read like a class name; and its unknown words."""
    missing: tuple[str, ...] = ()
    if query in vectors:
        vector, own = vectors[query], {query}
    else:
        text = class_text([query])
        forms = text.forms
        matching = vectors.select(lambda word: joined(word) in forms)
        [embedded] = NameRecipe().fit(respelled(matching)).transform([text])
        vector, own, missing = embedded.vector, set(matching.words), embedded.missing
    if not vector.any():
        raise InputError(f"the vectors do not know {query!r}")
    nearest = vectors.nearest(vector, count + len(own))
    return [(word, cosine) for word, cosine in nearest if word not in own][:count], missing
