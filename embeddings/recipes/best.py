"""The recipe `best`: name, definition and a chain of ancestors, in each of several spaces."""

from dataclasses import dataclass, replace

import numpy as np

from embeddings.arrays import Floats, normalise_rows
from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.recipe import Recipe, RecipeValidation

BEST = "best"
MU = 0.4  # the definition's share against the name
ANCESTORS = 6
ANCESTORS_SHARE = 0.35  # of all ancestors together, against the class itself
DECAY = 0.6  # an ancestor's weight relative to that of its child
LOWER_WEIGHTS = (0.5, 0.2)  # tried in turn for each space, in place of 1


@dataclass(frozen=True)
class BestRecipe(Recipe):
    """Builds a prototype in each space (a set of vectors, or an encoder) and joins them.

    `weights` are the spaces' shares of a squared distance; they are equal until fitted.
    """

    weights: tuple[float, ...] | None = None

    @property
    def reads_definitions(self) -> bool:
        return True

    @property
    def ancestors(self) -> int:
        return ANCESTORS

    @property
    def learns(self) -> bool:
        return self.weights is None

    def settings(self) -> dict[str, float]:
        settings = super().settings()
        for number, weight in enumerate(self.weights or (), start=1):
            settings[f"weight_{number}"] = weight
        return settings

    def fit(self, class_vectors: ClassVectors, validation: RecipeValidation) -> "BestRecipe":
        """Lower each space's weight in turn, for as long as that helps."""
        spaces = self._prototypes_by_space(class_vectors)
        if len(spaces) == 1:
            return self
        weights = np.ones(len(spaces))
        best_accuracy = validation.accuracy(_concatenate(spaces, weights))
        for space in range(len(spaces)):
            for weight in LOWER_WEIGHTS:
                candidate = weights.copy()
                candidate[space] = weight
                accuracy = validation.accuracy(_concatenate(spaces, candidate))
                if accuracy <= best_accuracy:
                    break
                best_accuracy = accuracy
                weights = candidate
        return replace(self, weights=tuple(weights.tolist()))

    def transform(self, class_vectors: ClassVectors) -> Floats:
        spaces = self._prototypes_by_space(class_vectors)
        weights = np.array(self.weights) if self.weights else np.ones(len(spaces))
        return _concatenate(spaces, weights)

    def words(self, class_vectors: ClassVectors) -> None:
        """Return None, since no word lies in the space of these prototypes."""

    @property
    def _grid(self) -> dict[str, tuple[float, ...]]:
        return {"mu": (MU,)}

    def _prototypes_by_space(self, class_vectors: ClassVectors) -> list[Floats]:
        """One matrix of unit-length prototypes for each space of the lexicon."""
        mu = self.settings()["mu"]
        boundaries = np.cumsum(class_vectors.lexicon.widths)[:-1]

        def normalise(vectors: Floats) -> Floats:
            """Scale each space's part of each row to length 1."""
            return np.hstack(
                [normalise_rows(part) for part in np.split(vectors, boundaries, axis=1)]
            )

        def name_and_definition(classes: ClassVectors) -> Floats:
            definitions = normalise(classes.definitions.sentence_vectors())
            names = normalise(classes.name_vectors)
            return normalise(mu * definitions + (1 - mu) * names)

        ancestors = np.zeros_like(class_vectors.name_vectors)
        generation = class_vectors
        for depth in range(ANCESTORS):
            generation = generation.parents
            ancestors += DECAY**depth * name_and_definition(generation)
        own = name_and_definition(class_vectors)
        mixed = (1 - ANCESTORS_SHARE) * own + ANCESTORS_SHARE * normalise(ancestors)
        return np.split(normalise(mixed), boundaries, axis=1)


def _concatenate(spaces: list[Floats], weights: Floats) -> Floats:
    """Join the spaces side by side, each with its weight's share of the squared length."""
    scales = np.sqrt(weights / weights.sum()).tolist()
    return np.hstack([scale * space for scale, space in zip(scales, spaces, strict=True)])
