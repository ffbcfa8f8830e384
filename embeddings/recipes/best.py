"""The recipe `best`: name, definition, ancestors and children, in each of several spaces."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from embeddings.arrays import Floats, normalise_rows
from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.recipe import Recipe, RecipeValidation

Weights = tuple[float, ...]

ADDED_WEIGHTS = (0.1, 0.3, 1.0)  # those tried for a space that joins others
# Up to this many spaces, each is tried as the one that joins last. More join in their own order.
MAX_IN_ANY_ORDER = 3

BEST = "best"
ANCESTORS = 6
WEIGHS_BY_USERS_FROM = 3  # the first revision that does


def choose_weights(spaces: int, accuracy: Callable[[Weights], Floats | float]) -> Weights:
    """A weight for each space, which scores at least as well as those chosen for fewer spaces.

    `accuracy` may give a figure for each class. A space then joins only if its gain over the
    classes exceeds that gain's standard error, since a smaller one is as often a loss.
    """
    accuracy = cache(accuracy)

    def sure_gain(weights: Weights, without: Weights) -> float:
        gains = np.atleast_1d(accuracy(weights) - accuracy(without))
        return float(gains.mean() - gains.std() / np.sqrt(len(gains)))

    @cache
    def best_for(members: tuple[int, ...]) -> Weights:
        if len(members) == 1:
            return tuple(float(space in members) for space in range(spaces))
        joining_last = members if len(members) <= MAX_IN_ANY_ORDER else members[-1:]
        fewer = []
        candidates = []
        for added in reversed(joining_last):
            fewer.append(best_for(tuple(space for space in members if space != added)))
            for weight in ADDED_WEIGHTS:
                candidates.append((*fewer[-1][:added], weight, *fewer[-1][added + 1 :]))
        without = max(fewer, key=lambda weights: np.mean(accuracy(weights)))
        return max([without, *candidates], key=lambda weights: sure_gain(weights, without))

    return best_for(tuple(range(spaces)))


class Shares(NamedTuple):
    """How much each text counts in a prototype."""

    mu: float  # the definition, against the name
    ancestors: float  # all of them together, against the class itself
    decay: float  # an ancestor, relative to its child
    children: float  # all of them together, added to the class and its ancestors


# By revision. A saved classifier goes on building prototypes as it did when it was fitted.
SHARES = {
    1: Shares(mu=0.4, ancestors=0.35, decay=0.6, children=0.0),
    2: Shares(mu=0.35, ancestors=0.3, decay=0.8, children=0.2),
    3: Shares(mu=0.35, ancestors=0.3, decay=0.8, children=0.2),
}


@dataclass(frozen=True)
class BestRecipe(Recipe):
    """Builds a prototype in each space (a set of vectors, or an encoder) and joins them.

    `weights` are the spaces' shares of a squared distance; they are equal until fitted. A space
    counts less still for a class whose name has few users in it.
    """

    weights: Weights | None = None
    revision: int = max(SHARES)

    @property
    def reads_definitions(self) -> bool:
        return True

    @property
    def ancestors(self) -> int:
        return ANCESTORS

    @property
    def reads_children(self) -> bool:
        return SHARES[self.revision].children > 0

    @property
    def learns(self) -> bool:
        return self.weights is None

    def settings(self) -> dict[str, float]:
        settings = super().settings()
        for number, weight in enumerate(self.weights or (), start=1):
            settings[f"weight_{number}"] = weight
        return settings

    def fit(self, class_vectors: ClassVectors, validation: RecipeValidation) -> "BestRecipe":
        """Choose the spaces' weights by the validation score."""
        spaces = self._prototypes_by_space(class_vectors)
        if len(spaces) == 1:
            return self

        def accuracy(weights: Weights) -> Floats | float:
            judge = validation.by_class or validation.accuracy
            return judge(self._join(spaces, weights, class_vectors))

        return replace(self, weights=choose_weights(len(spaces), accuracy))

    def transform(self, class_vectors: ClassVectors) -> Floats:
        spaces = self._prototypes_by_space(class_vectors)
        return self._join(spaces, self.weights or (1.0,) * len(spaces), class_vectors)

    def words(self, class_vectors: ClassVectors) -> None:
        """Return None, since no word lies in the space of these prototypes."""

    @property
    def _grid(self) -> dict[str, tuple[float, ...]]:
        return {"mu": (SHARES[self.revision].mu,)}

    def _join(self, spaces: list[Floats], weights: Weights, class_vectors: ClassVectors) -> Floats:
        if len(spaces) == 1 or self.revision < WEIGHS_BY_USERS_FROM:
            return concatenate(spaces, np.array(weights))
        supports = class_vectors.support.T
        spaces = [space * support[:, None] for space, support in zip(spaces, supports, strict=True)]
        prototypes = concatenate(spaces, np.array(weights))
        # A class that only spaces of weight 0 know still needs a prototype.
        is_empty = ~prototypes.any(axis=1)
        prototypes[is_empty] = np.hstack([space[is_empty] for space in spaces])
        return normalise_rows(prototypes)

    def _prototypes_by_space(self, class_vectors: ClassVectors) -> list[Floats]:
        """One matrix of unit-length prototypes for each space of the lexicon."""
        mu = self.settings()["mu"]
        shares = SHARES[self.revision]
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
            ancestors += shares.decay**depth * name_and_definition(generation)
        own = name_and_definition(class_vectors)
        mixed = (1 - shares.ancestors) * own + shares.ancestors * normalise(ancestors)
        children = np.zeros_like(own)
        if class_vectors.children.classes:
            counts = [len(text.children) for text in class_vectors.classes]
            rows = np.repeat(np.arange(len(own)), counts)
            np.add.at(children, rows, name_and_definition(class_vectors.children))
        mixed += shares.children * normalise(children)
        return np.split(normalise(mixed), boundaries, axis=1)


def concatenate(spaces: list[Floats], weights: Floats) -> Floats:
    """Join the spaces side by side, each with its weight's share of the squared length."""
    scales = np.sqrt(weights / weights.sum()).tolist()
    return np.hstack([scale * space for scale, space in zip(scales, spaces, strict=True)])


# These stand alone. Any other recipe is some of `PARTS`, such as name+parent.
RECIPES: dict[str, type[Recipe]] = {BEST: BestRecipe}


def recipe_of(parts: tuple[str, ...], **settings: Any) -> Recipe:
    """Build the recipe with these parts, such as ("name", "parent") or ("best",)."""
    recipe_class = RECIPES.get(parts[0], Recipe)
    return recipe_class(parts, **settings)
