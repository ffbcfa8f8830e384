"""Vectors for names and for the words of sentences."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats
from embeddings.recipes.text import ClassText, Phrase
from embeddings.vectors.table import WordVectors


class Coverage(StrEnum):
    """How much of a class's name the vectors know."""

    KNOWN = "known"
    PARTIAL = "partial"
    GUESSED = "guessed"
    UNKNOWN = "unknown"


class Name(NamedTuple):
    """A vector before normalisation (zeros if unknown), and the words that had no entry."""

    vector: Floats
    coverage: Coverage
    missing: tuple[str, ...]
    unknown_to: tuple[int, ...] = ()  # of several spaces, counted from 1


class Sentence(NamedTuple):
    """The words that have a vector, those vectors, and one for the whole (zeros if none has)."""

    words: tuple[str, ...]
    vectors: Floats
    whole: Floats


class Lexicon(ABC):
    @property
    @abstractmethod
    def dim(self) -> int: ...

    @property
    def widths(self) -> list[int]:
        """Of the spaces that lie side by side in a vector."""
        return [self.dim]

    @abstractmethod
    def names(self, classes: Sequence[ClassText]) -> list[Name]: ...

    @abstractmethod
    def sentences(self, phrases: Sequence[Phrase]) -> list[Sentence]: ...


@dataclass(frozen=True)
class WordLexicon(Lexicon):
    """One vector per word. A name averages its words per synonym, and then the synonyms."""

    vectors: WordVectors

    @property
    def dim(self) -> int:
        return self.vectors.dim

    def names(self, classes: Sequence[ClassText]) -> list[Name]:
        return [self._name(text.synonyms) for text in classes]

    def sentences(self, phrases: Sequence[Phrase]) -> list[Sentence]:
        return list(map(self._sentence, phrases))

    def _sentence(self, phrase: Phrase) -> Sentence:
        table = self.vectors
        found = [(w, table[w] if w in table else table.guess(w)) for w in phrase.words]
        words = tuple(word for word, vector in found if vector is not None)
        rows = np.array([v for _, v in found if v is not None], np.float32).reshape(-1, self.dim)
        return Sentence(words, rows, rows.sum(axis=0) / max(len(words), 1))

    def _name(self, synonyms: Sequence[Phrase]) -> Name:
        table = self.vectors
        known = any(form in table for each in synonyms for form in (*each.words, each.joined))
        missing = dict.fromkeys(
            word
            for phrase in synonyms
            for word in phrase.words
            if word not in table and phrase.joined not in table
        )
        vectors = [v for phrase in synonyms if (v := self._synonym(phrase)) is not None]
        if not vectors:
            return Name(np.zeros(self.dim, np.float32), Coverage.UNKNOWN, tuple(missing))
        coverage = (
            Coverage.GUESSED if not known else Coverage.PARTIAL if missing else Coverage.KNOWN
        )
        return Name(np.mean(vectors, axis=0), coverage, tuple(missing))

    def _synonym(self, phrase: Phrase) -> Floats | None:
        sentence = self._sentence(phrase)
        forms = [sentence.whole] if sentence.words else []
        if phrase.joined in self.vectors:
            forms.append(self.vectors[phrase.joined])
        return np.mean(forms, axis=0) if forms else None
