"""Mixing a class's name, definition and parent into one prototype (thesis 3.3.1 and 3.5)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers, normalise_rows
from embeddings.recipes.class_vectors import ClassVectors, Definitions
from embeddings.recipes.word_weights import ClassMeans, Visualness, learn_attention

PARTS = ("name", "definition", "visualness", "attention", "parent")
# The parts that read the definition. Each weights its words in another way.
WEIGHTINGS = frozenset(["definition", "visualness", "attention"])
CHILD_SHARE = 0.75  # of the class itself, against its parent
# The thesis's validation chose these two.
DEFAULT_MU = 0.7
DEFAULT_TAU = 5.0
# The values that `fit` tries. The defaults come first, and so win ties.
MUS = (DEFAULT_MU, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 0.9)
TAUS = (DEFAULT_TAU, 0.25, 0.5, 1.0, 2.0, 10.0, 20.0)


class RecipeValidation(NamedTuple):
    """What a recipe is fitted on: the seen classes' images, and a validation score."""

    images: ClassMeans
    accuracy: Callable[[Floats], float]  # of one prototype per class, on held-out seen classes
    by_class: Callable[[Floats], Floats] | None = None  # each such class's, by the model `best`


@dataclass(frozen=True)
class Recipe:
    """Which `parts` of a class's description make its prototype, and how they are weighted.

    `mu` is the definition's share against the name, and `tau` is the temperature of the softmax
    over visualness. `fit` chooses those that are None, and learns `attention`.
    """

    parts: tuple[str, ...] = ("name",)
    mu: float | None = None
    tau: float | None = None
    visualness: Visualness = field(default_factory=lambda: Visualness({}))
    attention: tuple[float, ...] | None = None

    @property
    def reads_definitions(self) -> bool:
        """Whether the prototypes depend on the classes' definitions."""
        return not WEIGHTINGS.isdisjoint(self.parts)

    @property
    def ancestors(self) -> int:
        """How many generations of parents the recipe reads."""
        return 1 if "parent" in self.parts else 0

    @property
    def reads_children(self) -> bool:
        """Whether the prototypes depend on the classes' kinds (hyponyms) in WordNet."""
        return False

    @property
    def learns(self) -> bool:
        """Whether `fit` has anything to learn or choose."""
        return "attention" in self.parts or any(getattr(self, name) is None for name in self._grid)

    def settings(self) -> dict[str, float]:
        """The settings that this recipe uses, with defaults for those that are unset."""
        settings = {}
        for name, candidates in self._grid.items():
            value = getattr(self, name)
            settings[name] = candidates[0] if value is None else value
        return settings

    def fit(self, class_vectors: ClassVectors, validation: RecipeValidation) -> "Recipe":
        """Return a copy with the attention learned and the unset settings chosen, one at a time."""
        recipe = self
        if "attention" in self.parts:
            learned = learn_attention(class_vectors.definitions, validation.images)
            recipe = replace(recipe, attention=tuple(learned.tolist()))

        def accuracy(candidate: Recipe) -> float:
            return validation.accuracy(candidate.transform(class_vectors))

        for name, values in self._grid.items():
            if getattr(self, name) is None:
                changes: list[dict[str, Any]] = [{name: value} for value in values]
                candidates = [replace(recipe, **change) for change in changes]
                recipe = max(candidates, key=accuracy)
        return recipe

    def transform(self, class_vectors: ClassVectors) -> Floats:
        """Return a prototype per class: zeros if nothing is known. A missing part is left out."""
        if "parent" not in self.parts:
            return self._without_parent(class_vectors)
        parents = self._without_parent(class_vectors.parents)
        if self.parts == ("parent",):
            return parents
        return _mix(self._without_parent(class_vectors), parents, CHILD_SHARE)

    def word_weights(self, definitions: Definitions) -> Floats:
        """Each word's weight within its definition."""
        logits: Floats = np.zeros(len(definitions.words))
        if "visualness" in self.parts:
            logits = self.visualness.of(definitions.words) / self.settings()["tau"]
        elif self.attention:
            logits = definitions.vectors @ np.array(self.attention)
        return definitions.softmax(logits)

    def words(self, class_vectors: ClassVectors) -> tuple[Floats, Integers] | None:
        """The distinct word vectors that the recipe reads, and each class's rows, padded by -1."""
        sources = []
        if self.parts != ("parent",):
            sources.append(class_vectors)
        if "parent" in self.parts:
            sources.append(class_vectors.parents)

        by_class = []
        for index in range(len(class_vectors.classes)):
            matrices = []
            if self._reads_names:
                matrices += [source.name_words[index] for source in sources]
            if self.reads_definitions:
                matrices += [source.definitions.sentences[index].vectors for source in sources]
            by_class.append(np.concatenate(matrices))
        return _index_distinct(by_class, class_vectors.lexicon.dim)

    @property
    def _reads_names(self) -> bool:
        return "name" in self.parts or not self.reads_definitions

    @property
    def _grid(self) -> dict[str, tuple[float, ...]]:
        """The values to try for each setting that this recipe uses, the default first."""
        grid: dict[str, tuple[float, ...]] = {}
        if "visualness" in self.parts:
            grid["tau"] = TAUS
        if "name" in self.parts and self.reads_definitions:
            grid["mu"] = MUS
        return grid

    def _without_parent(self, class_vectors: ClassVectors) -> Floats:
        """The prototypes from the classes' own names and definitions."""
        if not self.reads_definitions:
            return class_vectors.name_vectors
        definitions = class_vectors.definitions
        if "definition" in self.parts:
            vectors = definitions.sentence_vectors()
        else:
            vectors = definitions.weighted_sums(self.word_weights(definitions))
        if not self._reads_names:
            return vectors
        return _mix(vectors, class_vectors.name_vectors, self.settings()["mu"])


def _mix(first: Floats, second: Floats, share: float) -> Floats:
    """A weighted mean of unit-length rows, in which `first` has `share` (thesis 3.18)."""
    return share * normalise_rows(first) + (1 - share) * normalise_rows(second)


def _index_distinct(matrices: list[Floats], dim: int) -> tuple[Floats, Integers]:
    """Return the matrices' distinct rows, and which of them each matrix holds, padded by -1."""
    id_of_vector: dict[bytes, int] = {}
    id_lists = []
    for matrix in matrices:
        ids = []
        for vector in matrix:
            vector_id = id_of_vector.setdefault(vector.tobytes(), len(id_of_vector))
            if vector_id not in ids:
                ids.append(vector_id)
        id_lists.append(ids)

    longest = max(len(ids) for ids in id_lists)
    padded = np.full((len(id_lists), max(longest, 1)), -1, np.int32)
    for row, ids in enumerate(id_lists):
        padded[row, : len(ids)] = ids
    vectors = np.frombuffer(b"".join(id_of_vector), np.float32).reshape(-1, dim)
    return vectors, padded
