"""Everything that a recipe mixes, looked up once so that many mixtures can be tried."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.recipes.lexicon import Lexicon, Name, Sentence
from embeddings.recipes.text import ClassText


@dataclass(frozen=True)
class Definitions:
    """One per class, with their words end to end. A class without one has no words."""

    sentences: Sequence[Sentence]

    @cached_property
    def words(self) -> list[str]:
        return [word for sentence in self.sentences for word in sentence.words]

    @cached_property
    def vectors(self) -> Floats:
        return np.concatenate([sentence.vectors for sentence in self.sentences])

    @cached_property
    def owners(self) -> Integers:
        """The class of each word."""
        return np.repeat(np.arange(len(self.sentences)), [len(s.words) for s in self.sentences])

    def plain(self) -> Floats:
        return np.stack([sentence.whole for sentence in self.sentences])

    def weights(self, logits: Floats) -> Floats:
        """The softmax of each definition's logits (thesis 3.7)."""
        highest = np.full(len(self.sentences), -np.inf)
        np.maximum.at(highest, self.owners, logits)
        odds = np.exp(logits - highest[self.owners])
        return odds / np.bincount(self.owners, odds)[self.owners]

    def weighted(self, weights: Floats) -> Floats:
        from scipy.sparse import csr_array

        places = self.owners, np.arange(len(weights))
        shape = len(self.sentences), len(weights)
        return csr_array((weights.astype(np.float32), places), shape) @ self.vectors


@dataclass(frozen=True)
class Ingredients:
    lexicon: Lexicon
    classes: Sequence[ClassText]

    @cached_property
    def names(self) -> list[Name]:
        return self.lexicon.names(self.classes)

    @cached_property
    def name_vectors(self) -> Floats:
        return np.stack([name.vector for name in self.names])

    @cached_property
    def name_words(self) -> list[Floats]:
        sentences = iter(self.lexicon.sentences([p for c in self.classes for p in c.synonyms]))
        return [
            np.concatenate([self._nothing.vectors, *(next(sentences).vectors for _ in c.synonyms)])
            for c in self.classes
        ]

    @cached_property
    def definitions(self) -> Definitions:
        found = iter(self.lexicon.sentences([c.definition for c in self.classes if c.definition]))
        return Definitions([next(found) if c.definition else self._nothing for c in self.classes])

    @cached_property
    def parents(self) -> "Ingredients":
        return Ingredients(self.lexicon, [each.parent or ClassText(()) for each in self.classes])

    @cached_property
    def _nothing(self) -> Sentence:
        dim = self.lexicon.dim
        return Sentence((), np.zeros((0, dim), np.float32), np.zeros(dim, np.float32))
