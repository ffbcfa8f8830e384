"""Several sets of vectors side by side, each at length 1, or zeros where it lacks the words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embeddings.arrays import Floats, normalise_rows
from embeddings.recipes.lexicon import Coverage, Lexicon, Name, Sentence
from embeddings.recipes.text import ClassText, Phrase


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
