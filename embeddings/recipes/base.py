"""What recipes take and give."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from embeddings.arrays import Floats
from embeddings.vectors.table import WordVectors


@dataclass(frozen=True)
class Phrase:
    """A normalised phrase: its words, and the phrase as one Flickr tag (`birdofparadise`)."""

    words: tuple[str, ...]
    joined: str


@dataclass(frozen=True)
class ClassText:
    synonyms: tuple[Phrase, ...]

    @property
    def forms(self) -> set[str]:
        """Every spelling that a recipe may look up."""
        return {form for phrase in self.synonyms for form in (*phrase.words, phrase.joined)}


class Coverage(StrEnum):
    """How much of a class's text the vectors know."""

    KNOWN = "known"
    PARTIAL = "partial"
    GUESSED = "guessed"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Embedded:
    """A vector before normalisation (zeros if unknown), and the words that had no entry."""

    vector: Floats
    coverage: Coverage
    missing: tuple[str, ...]


class Recipe(ABC):
    """Turns the text of classes into one vector each."""

    def fit(self, vectors: WordVectors) -> Self:
        self.vectors_ = vectors
        return self

    @abstractmethod
    def transform(self, classes: Sequence[ClassText]) -> list[Embedded]: ...
