"""What is written about a class, and vectors for its names and words from one or several sets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, normalise_rows
from embeddings.vectors.table import WordVectors

HALF_SUPPORT_USERS = 100  # a name with this many users counts half as much as a well-known one


@dataclass(frozen=True)
class Phrase:
    """A name or a definition: its words without stop words, and its spelling as one Flickr tag."""

    words: tuple[str, ...]
    joined: str  # as in `birdofparadise`; empty for a definition
    text: str = field(default="", compare=False)  # as written, for encoders that read sentences


@dataclass(frozen=True)
class ClassText:
    """A class's names and definition, and the same for its parent class and its children."""

    synonyms: tuple[Phrase, ...]
    definition: Phrase | None = None
    parent: "ClassText | None" = None
    children: "tuple[ClassText, ...]" = ()

    @property
    def forms(self) -> set[str]:
        """Every spelling that a recipe may look up."""
        phrases = list(self.synonyms)
        if self.definition:
            phrases.append(self.definition)
        forms: set[str] = set()
        for phrase in phrases:
            forms.update(phrase.words)
            forms.add(phrase.joined)
        forms.discard("")
        if self.parent:
            forms.update(self.parent.forms)
        for child in self.children:
            forms.update(child.forms)
        return forms

    @property
    def defining_words(self) -> tuple[str, ...]:
        """The words of the definition, followed by those of every ancestor's definition."""
        words = self.definition.words if self.definition else ()
        if self.parent:
            words += self.parent.defining_words
        return words


class Coverage(StrEnum):
    """How much of a class's name the vectors know, from best to worst."""

    KNOWN = "known"  # every word
    PARTIAL = "partial"  # some words
    GUESSED = "guessed"  # no word, but character n-grams give a vector
    UNKNOWN = "unknown"  # nothing


class Name(NamedTuple):
    """A class name's vector before normalisation (zeros if unknown), and its unknown words."""

    vector: Floats
    coverage: Coverage
    missing: tuple[str, ...]
    unknown_to: tuple[int, ...] = ()  # the joined lexicons that lack it, counted from 1


class Sentence(NamedTuple):
    """A phrase's known words, their vectors, and one for the whole (zeros if none is known)."""

    words: tuple[str, ...]
    vectors: Floats  # (words, dim)
    whole: Floats  # (dim,)


class Lexicon(ABC):
    """Anything that gives vectors for text: word vectors, an encoder, or several joined."""

    @property
    @abstractmethod
    def dim(self) -> int:
        """The length of a vector."""

    @property
    def widths(self) -> list[int]:
        """The dimensions of the spaces that lie side by side in a vector."""
        return [self.dim]

    @abstractmethod
    def names(self, classes: Sequence[ClassText]) -> list[Name]:
        """Look up each class's name, from all its synonyms."""

    @abstractmethod
    def sentences(self, phrases: Sequence[Phrase]) -> list[Sentence]:
        """Look up each phrase and its words."""

    def support(self, classes: Sequence[ClassText]) -> Floats:
        """How well each space knows each class, from 0 to 1, with shape (classes, spaces)."""
        return np.ones((len(classes), 1), np.float32)

    def grouped_sentences(self, groups: Sequence[Sequence[Phrase]]) -> list[list[Sentence]]:
        """Look up groups of phrases in one call, which is faster for an encoder."""
        sentences = iter(self.sentences([phrase for group in groups for phrase in group]))
        return [list(islice(sentences, len(group))) for group in groups]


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
        return [self._sentence(phrase) for phrase in phrases]

    def support(self, classes: Sequence[ClassText]) -> Floats:
        # A blend has weighed its words by their users already.
        if self.vectors.users is None or self.vectors.originals is not None:
            return super().support(classes)
        users = np.ones((len(classes), 1), np.float32)  # 1, since a definition may be known
        for row, text in enumerate(classes):
            for phrase in text.synonyms:
                rarest_word = min((self._users(word) for word in phrase.words), default=0)
                users[row] = max(users[row, 0], rarest_word, self._users(phrase.joined))
        return users / (users + HALF_SUPPORT_USERS)

    def _users(self, word: str) -> int:
        if self.vectors.users is None or word not in self.vectors:
            return 0
        return int(self.vectors.users[self.vectors.rows[word]])

    def _sentence(self, phrase: Phrase) -> Sentence:
        words, vectors = [], []
        for word in phrase.words:
            vector = self.vectors[word] if word in self.vectors else self.vectors.guess(word)
            if vector is not None:
                words.append(word)
                vectors.append(vector)
        matrix = np.array(vectors, np.float32).reshape(-1, self.dim)
        mean = matrix.sum(axis=0) / max(len(words), 1)
        return Sentence(tuple(words), matrix, mean)

    def _name(self, synonyms: Sequence[Phrase]) -> Name:
        missing = self._missing_words(synonyms)
        vectors = []
        for phrase in synonyms:
            vector = self._synonym_vector(phrase)
            if vector is not None:
                vectors.append(vector)
        if not vectors:
            return Name(np.zeros(self.dim, np.float32), Coverage.UNKNOWN, missing)

        spellings = [form for phrase in synonyms for form in (*phrase.words, phrase.joined)]
        if not any(spelling in self.vectors for spelling in spellings):
            coverage = Coverage.GUESSED
        elif missing:
            coverage = Coverage.PARTIAL
        else:
            coverage = Coverage.KNOWN
        return Name(np.mean(vectors, axis=0), coverage, missing)

    def _missing_words(self, synonyms: Sequence[Phrase]) -> tuple[str, ...]:
        """The words without an entry, except in synonyms that have an entry as one tag."""
        missing = []
        for phrase in synonyms:
            if phrase.joined in self.vectors:
                continue
            for word in phrase.words:
                if word not in self.vectors and word not in missing:
                    missing.append(word)
        return tuple(missing)

    def _synonym_vector(self, phrase: Phrase) -> Floats | None:
        """Average the mean of a synonym's words with its vector as one tag, where each exists."""
        vectors = []
        sentence = self._sentence(phrase)
        if sentence.words:
            vectors.append(sentence.whole)
        if phrase.joined in self.vectors:
            vectors.append(self.vectors[phrase.joined])
        return np.mean(vectors, axis=0) if vectors else None


@dataclass(frozen=True)
class JoinedLexicon(Lexicon):
    """A lexicon whose vectors are those of several others, concatenated."""

    lexicons: Sequence[Lexicon]

    @property
    def dim(self) -> int:
        return sum(self.widths)

    @property
    def widths(self) -> list[int]:
        return [lexicon.dim for lexicon in self.lexicons]

    def names(self, classes: Sequence[ClassText]) -> list[Name]:
        by_lexicon = [lexicon.names(classes) for lexicon in self.lexicons]
        return [_join_names(names) for names in zip(*by_lexicon, strict=True)]

    def support(self, classes: Sequence[ClassText]) -> Floats:
        return np.hstack([lexicon.support(classes) for lexicon in self.lexicons])

    def sentences(self, phrases: Sequence[Phrase]) -> list[Sentence]:
        by_lexicon = [lexicon.sentences(phrases) for lexicon in self.lexicons]
        by_phrase = zip(*by_lexicon, strict=True)
        return [
            _join_sentences(phrase, sentences)
            for phrase, sentences in zip(phrases, by_phrase, strict=True)
        ]


def _join_names(names: Sequence[Name]) -> Name:
    """Join one class's names, and report the coverage of the lexicon that knows it best."""
    best = min(names, key=lambda name: (list(Coverage).index(name.coverage), len(name.missing)))
    unknown_to = [number for number, name in enumerate(names, start=1) if not name.vector.any()]
    vector = np.hstack([normalise_rows(name.vector) for name in names])
    return Name(vector, best.coverage, best.missing, tuple(unknown_to))


def _join_sentences(phrase: Phrase, sentences: Sequence[Sentence]) -> Sentence:
    """Join one phrase's sentences, keeping each word that any lexicon knows."""
    known = {word for sentence in sentences for word in sentence.words}
    words = tuple(word for word in phrase.words if word in known)
    matrices = []
    for sentence in sentences:
        vectors = normalise_rows(sentence.vectors)
        matrix = np.zeros((len(words), len(sentence.whole)), vectors.dtype)
        for row, word in enumerate(words):
            if word in sentence.words:
                matrix[row] = vectors[sentence.words.index(word)]
        matrices.append(matrix)
    whole = np.hstack([normalise_rows(sentence.whole) for sentence in sentences])
    return Sentence(words, np.hstack(matrices), whole)
