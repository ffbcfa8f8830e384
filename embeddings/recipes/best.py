"""The recipe `best`: name, definition and a line of ancestors, in each of several spaces."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from embeddings.arrays import Floats, unit_rows
from embeddings.recipes.ingredients import Ingredients
from embeddings.recipes.recipe import Judge, Recipe

BEST = "best"
MU = 0.4
ANCESTORS, ANCESTORS_SHARE, DECAY = 6, 0.35, 0.6
LOWER_WEIGHTS = (0.5, 0.2)


@dataclass(frozen=True)
class BestRecipe(Recipe):
    """`weights` are the spaces' shares of a squared distance; they are equal until fitted."""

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
        weights = {f"weight_{n}": each for n, each in enumerate(self.weights or (), start=1)}
        return super().settings() | weights

    def fit(self, ingredients: Ingredients, judge: Judge) -> "BestRecipe":
        """Lower each space's weight in turn, for as long as that helps."""
        spaces = self._spaces(ingredients)
        if len(spaces) == 1:
            return self
        weights = np.ones(len(spaces))
        best = judge.accuracy(_joined(spaces, weights))
        for number in range(len(spaces)):
            for weight in LOWER_WEIGHTS:
                tried = np.where(np.arange(len(spaces)) == number, weight, weights)
                if (accuracy := judge.accuracy(_joined(spaces, tried))) <= best:
                    break
                best, weights = accuracy, tried
        return replace(self, weights=tuple(weights.tolist()))

    def transform(self, ingredients: Ingredients) -> Floats:
        spaces = self._spaces(ingredients)
        return _joined(spaces, np.array(self.weights or [1.0] * len(spaces)))

    def words(self, ingredients: Ingredients) -> None:
        """No word lies in the space of these prototypes."""

    @property
    def _grid(self) -> dict[str, tuple[float, ...]]:
        return {"mu": (MU,)}

    def _spaces(self, ingredients: Ingredients) -> list[Floats]:
        mu, edges = self.settings()["mu"], np.cumsum(ingredients.lexicon.widths)[:-1]

        def units(vectors: Floats) -> Floats:
            return np.hstack([unit_rows(space) for space in np.split(vectors, edges, axis=1)])

        def own(level: Ingredients) -> Floats:
            return mu * units(level.definitions.plain()) + (1 - mu) * units(level.name_vectors)

        level, above = ingredients, np.zeros_like(ingredients.name_vectors)
        for steps in range(ANCESTORS):
            level = level.parents
            above += DECAY**steps * units(own(level))
        mixed = (1 - ANCESTORS_SHARE) * units(own(ingredients)) + ANCESTORS_SHARE * units(above)
        return np.split(units(mixed), edges, axis=1)


def _joined(spaces: list[Floats], weights: Floats) -> Floats:
    scales = np.sqrt(weights / weights.sum()).tolist()
    return np.hstack([scale * space for scale, space in zip(scales, spaces, strict=True)])


def recipe_of(parts: tuple[str, ...], **settings: Any) -> Recipe:
    return (BestRecipe if parts == (BEST,) else Recipe)(parts, **settings)
