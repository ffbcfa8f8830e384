"""Matching class names with the words of any vectors."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

from embeddings.recipes.encoder import EncoderLexicon
from embeddings.recipes.image_text import PromptLexicon, TextTower
from embeddings.recipes.lexicon import ClassText, JoinedLexicon, Lexicon, WordLexicon
from embeddings.vectors import fasttext_bin
from embeddings.vectors.formats import read_vectors, write_parquet
from embeddings.vectors.table import WordVectors
from pipeline.classes.descriptions import class_text
from pipeline.corpus.words import WORD, joined, normalise
from pipeline.errors import InputError
from pipeline.store.artifact import InMemory, Input
from pipeline.store.manifest import digest


@dataclass(frozen=True)
class Encoder:
    """A model's name on Hugging Face, or its folder, in the place of vectors."""

    model: str
    checksum: str
    revision: str | None = None  # its commit on Hugging Face
    is_image_text: bool = False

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


class LoadedVectors(InMemory):
    """Word vectors in memory, in which a class list's words are found without a pass over all."""

    @classmethod
    def of(cls, table: WordVectors, name: str = "the vectors") -> Self:
        """Their checksum is that of their exported file, so both forms share stages and models."""
        write = fasttext_bin.write_to if table.subwords else write_parquet

        def checksum() -> str:
            content = io.BytesIO()
            write(table, content)
            return hashlib.sha256(content.getbuffer()).hexdigest()

        return cls(table, name, checksum)

    def select(self, spellings: set[str]) -> WordVectors:
        """The words that have one of these spellings, once they are normalised."""
        rows = [row for spelling in spellings for row in self._rows.get(spelling, ())]
        return self.value.take(sorted(rows))

    @cached_property
    def _rows(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, word in enumerate(self.value.words):
            rows[joined(word)].append(row)
        return rows


VectorSource = Input | Combined


def checksums_of(vectors: VectorSource) -> dict[str, str]:
    """Return the vectors' checksums as a stage's inputs, with one entry for each part."""
    if not isinstance(vectors, Combined):
        return {"vectors": vectors.checksum}
    return {f"vectors {n}": part.checksum for n, part in enumerate(vectors.parts, start=1)}


def image_text_models(vectors: VectorSource) -> list[str]:
    """The names of the image-text models among these vectors."""
    parts = vectors.parts if isinstance(vectors, Combined) else (vectors,)
    return [part.model for part in parts if isinstance(part, Encoder) and part.is_image_text]


def lexicon_for(texts: Sequence[ClassText], vectors: VectorSource) -> Lexicon:
    """Open vectors for looking up `texts`. From a file, only the words of `texts` are read."""
    if isinstance(vectors, Combined):
        return JoinedLexicon([lexicon_for(texts, part) for part in vectors.parts])
    if isinstance(vectors, Encoder):
        return _encoder_lexicon(vectors)
    wanted = {form for text in texts for form in text.forms}
    if isinstance(vectors, LoadedVectors):
        return WordLexicon(respelled(vectors.select(wanted)))
    table = read_vectors(vectors.path, lambda word: joined(word) in wanted)
    return WordLexicon(respelled(table))


@lru_cache(2)
def _encoder_lexicon(encoder: Encoder) -> Lexicon:
    """Cached, since a lexicon remembers the texts that each split and recipe reads again."""
    if encoder.is_image_text:
        return PromptLexicon(TextTower(encoder.model, encoder.revision))
    return EncoderLexicon(encoder.model, _word_spans, encoder.revision)


def _word_spans(text: str) -> Iterator[tuple[str, int, int]]:
    """Each normalised word, with its start and end in the text."""
    for match in WORD.finditer(text):
        yield normalise(match[0]), match.start(), match.end()


def respelled(vectors: WordVectors) -> WordVectors:
    """Let a file's `Ivory_Gull` stand for `ivorygull`, unless it has that very word too."""
    rows: dict[str, int] = {}
    for row, word in enumerate(vectors.words):
        spelling = joined(word)
        rows.setdefault(spelling, vectors.rows.get(spelling, row))
    spellings = sorted(rows, key=rows.__getitem__)
    return replace(vectors.take([rows[spelling] for spelling in spellings]), words=spellings)


def nearest_words(
    vectors: WordVectors, query: str, count: int
) -> tuple[list[tuple[str, float]], tuple[str, ...]]:
    """Return the neighbours of a word or phrase with their cosines, and its unknown words."""
    missing: tuple[str, ...] = ()
    if query in vectors:
        vector = vectors[query]
        query_words = {query}
    else:  # read it like a class name
        text = class_text([query])
        forms = text.forms
        matching = vectors.select(lambda word: joined(word) in forms)
        [embedded] = WordLexicon(respelled(matching)).names([text])
        vector = embedded.vector
        query_words = set(matching.words)
        missing = embedded.missing
    if not vector.any():
        raise InputError(f"the vectors do not know {query!r}")
    nearest = vectors.nearest(vector, count + len(query_words))
    neighbours = [(word, cosine) for word, cosine in nearest if word not in query_words]
    return neighbours[:count], missing
