"""Several sets of vectors side by side, each at length 1, or zeros where it lacks the words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embeddings.arrays import unit_rows
from embeddings.recipes.lexicon import Coverage, Lexicon, Name, Sentence
from embeddings.recipes.text import ClassText, Phrase


@dataclass(frozen=True)
class JoinedLexicon(Lexicon):
    lexicons: Sequence[Lexicon]

    @property
    def dim(self) -> int:
        return sum(self.widths)

    @property
    def widths(self) -> list[int]:
        return [each.dim for each in self.lexicons]

    def names(self, classes: Sequence[ClassText]) -> list[Name]:
        return list(map(_name, *(each.names(classes) for each in self.lexicons)))

    def sentences(self, phrases: Sequence[Phrase]) -> list[Sentence]:
        return list(map(_sentence, phrases, *(each.sentences(phrases) for each in self.lexicons)))


def _name(*names: Name) -> Name:
    best = min(names, key=lambda name: (list(Coverage).index(name.coverage), len(name.missing)))
    unknown_to = tuple(number for number, name in enumerate(names, 1) if not name.vector.any())
    vector = np.hstack([unit_rows(name.vector) for name in names])
    return best._replace(vector=vector, unknown_to=unknown_to)


def _sentence(phrase: Phrase, *sentences: Sentence) -> Sentence:
    words = tuple(word for word in phrase.words if any(word in each.words for each in sentences))
    spaces = []
    for each in sentences:
        rows = np.vstack([unit_rows(each.vectors), np.zeros_like(each.whole)])
        spaces.append(rows[[each.words.index(w) if w in each.words else -1 for w in words]])
    whole = np.hstack([unit_rows(each.whole) for each in sentences])
    return Sentence(words, np.hstack(spaces), whole)
