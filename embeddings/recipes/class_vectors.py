"""The vectors of classes' names, definitions and parents, looked up once for many recipes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.recipes.lexicon import ClassText, Lexicon, Name, Sentence


@dataclass(frozen=True)
class Definitions:
    """Each class's definition as vectors. A class without one has a sentence of no words."""

    sentences: Sequence[Sentence]

    @cached_property
    def words(self) -> list[str]:
        """The words of all definitions, end to end."""
        return [word for sentence in self.sentences for word in sentence.words]

    @cached_property
    def vectors(self) -> Floats:
        """The vectors of `words`, with shape (words, dim)."""
        return np.concatenate([sentence.vectors for sentence in self.sentences])

    @cached_property
    def class_of_word(self) -> Integers:
        """The index of the class that each of `words` defines."""
        lengths = [len(sentence.words) for sentence in self.sentences]
        return np.repeat(np.arange(len(self.sentences)), lengths)

    def sentence_vectors(self) -> Floats:
        """The unweighted vector of each whole definition, with shape (classes, dim)."""
        return np.stack([sentence.whole for sentence in self.sentences])

    def softmax(self, logits: Floats) -> Floats:
        """Turn a logit per word into weights that sum to 1 in each definition (thesis 3.7)."""
        highest = np.full(len(self.sentences), -np.inf)
        np.maximum.at(highest, self.class_of_word, logits)
        exponentials = np.exp(logits - highest[self.class_of_word])
        return exponentials / np.bincount(self.class_of_word, exponentials)[self.class_of_word]

    def weighted_sums(self, weights: Floats) -> Floats:
        """Sum each definition's word vectors, given a weight per word: (classes, dim)."""
        from scipy.sparse import csr_array

        positions = self.class_of_word, np.arange(len(weights))
        shape = len(self.sentences), len(weights)
        return csr_array((weights.astype(np.float32), positions), shape) @ self.vectors


@dataclass(frozen=True)
class ClassVectors:
    """The vectors of what is written about some classes, each looked up on first use."""

    lexicon: Lexicon
    classes: Sequence[ClassText]
    # Opens the same vectors for other texts, since `lexicon` may hold only the classes' words.
    lexicon_for: Callable[[Sequence[ClassText]], Lexicon] | None = None

    @cached_property
    def names(self) -> list[Name]:
        """Each class's name vector, with how much of the name the lexicon knows."""
        return self.lexicon.names(self.classes)

    @cached_property
    def name_vectors(self) -> Floats:
        """The vectors of `names`, with shape (classes, dim)."""
        return np.stack([name.vector for name in self.names])

    @cached_property
    def support(self) -> Floats:
        """How well each space knows each class, from 0 to 1, with shape (classes, spaces)."""
        return self.lexicon.support(self.classes)

    @cached_property
    def name_words(self) -> list[Floats]:
        """For each class, the vectors of the words of all its synonyms: (words, dim)."""
        matrices = []
        for sentences in self.lexicon.grouped_sentences([text.synonyms for text in self.classes]):
            vectors = [sentence.vectors for sentence in sentences]
            matrices.append(np.concatenate(vectors) if vectors else self._empty_sentence.vectors)
        return matrices

    @cached_property
    def definitions(self) -> Definitions:
        """The vectors of each class's definition."""
        phrases = [[text.definition] if text.definition else [] for text in self.classes]
        groups = self.lexicon.grouped_sentences(phrases)
        return Definitions([group[0] if group else self._empty_sentence for group in groups])

    @cached_property
    def parents(self) -> "ClassVectors":
        """The same for each class's parent. A class without a parent gets zeros."""
        parents = [each.parent or ClassText(()) for each in self.classes]
        return ClassVectors(self.lexicon, parents, self.lexicon_for)

    @cached_property
    def children(self) -> "ClassVectors":
        """The same for the children of all classes, end to end."""
        children = [child for each in self.classes for child in each.children]
        return ClassVectors(self.lexicon, children)

    @cached_property
    def _empty_sentence(self) -> Sentence:
        dim = self.lexicon.dim
        return Sentence((), np.zeros((0, dim), np.float32), np.zeros(dim, np.float32))
