"""Matching class names with the words of any vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from embeddings.recipes.encoder import EncoderLexicon
from embeddings.recipes.joined import JoinedLexicon
from embeddings.recipes.lexicon import Lexicon, WordLexicon
from embeddings.recipes.text import ClassText
from embeddings.vectors.formats import read_vectors
from embeddings.vectors.table import WordVectors
from pipeline.classes.text import class_text
from pipeline.corpus.words import WORD, joined, normalise
from pipeline.errors import InputError
from pipeline.store.artifact import Input
from pipeline.store.manifest import digest


@dataclass(frozen=True)
class Encoder:
    """A model's name on Hugging Face, or its folder, in the place of vectors."""

    model: str
    checksum: str

    @property
    def path(self) -> Path:
        return Path(self.model)


@dataclass(frozen=True)
class Combined:
    """Several sets of vectors or encoders, side by side."""

    parts: tuple[Input, ...]

    @property
    def checksum(self) -> str:
        return digest([part.checksum for part in self.parts])


Vectors = Input | Combined


def checksums_of(vectors: Vectors) -> dict[str, str]:
    """A stage's inputs. Each part is named, so that what happens to it reaches the stage."""
    if not isinstance(vectors, Combined):
        return {"vectors": vectors.checksum}
    return {f"vectors {n}": part.checksum for n, part in enumerate(vectors.parts, start=1)}


def lexicon_for(texts: Sequence[ClassText], vectors: Vectors) -> Lexicon:
    """Of a file, just the words of `texts` are read, under their normalised spellings."""
    if isinstance(vectors, Combined):
        return JoinedLexicon([lexicon_for(texts, part) for part in vectors.parts])
    if isinstance(vectors, Encoder):
        return _loaded(vectors)
    wanted = {form for text in texts for form in text.forms}
    return WordLexicon(respelled(read_vectors(vectors.path, lambda word: joined(word) in wanted)))


@lru_cache(2)
def _loaded(encoder: Encoder) -> EncoderLexicon:
    """It remembers its texts, which every split and recipe of a run reads again."""
    return EncoderLexicon(encoder.model, _located_words)


def _located_words(text: str) -> Iterator[tuple[str, int, int]]:
    return ((normalise(word[0]), word.start(), word.end()) for word in WORD.finditer(text))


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
        [embedded] = WordLexicon(respelled(matching)).names([text])
        vector, own, missing = embedded.vector, set(matching.words), embedded.missing
    if not vector.any():
        raise InputError(f"the vectors do not know {query!r}")
    nearest = vectors.nearest(vector, count + len(own))
    return [(word, cosine) for word, cosine in nearest if word not in own][:count], missing
