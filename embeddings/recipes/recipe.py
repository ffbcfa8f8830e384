"""Mixing a class's name, definition and parent into one prototype (thesis 3.3.1 and 3.5)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers, unit_rows
from embeddings.recipes.attention import ClassMeans, learn_attention
from embeddings.recipes.ingredients import Definitions, Ingredients
from embeddings.recipes.visualness import Visualness

PARTS = ("name", "definition", "visualness", "attention", "parent")
WEIGHTINGS = frozenset(["definition", "visualness", "attention"])
CHILD_SHARE = 0.75
DEFAULT_MU, DEFAULT_TAU = 0.7, 5.0  # what the thesis's validation chose
# The defaults come first, and so win ties.
MUS = (DEFAULT_MU, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 0.9)
TAUS = (DEFAULT_TAU, 0.25, 0.5, 1.0, 2.0, 10.0, 20.0)


class Judge(NamedTuple):
    """The seen classes' images, as far as a recipe learns from them."""

    images: ClassMeans
    accuracy: Callable[[Floats], float]  # of one prototype per class, on held-out seen classes


@dataclass(frozen=True)
class Recipe:
    """`mu` is the definition's share against the name, and `tau` the visualness's temperature.

    `fit` chooses those that are None, and learns the attention.
    """

    parts: tuple[str, ...] = ("name",)
    mu: float | None = None
    tau: float | None = None
    visualness: Visualness = field(default_factory=lambda: Visualness({}))
    attention: tuple[float, ...] | None = None

    @property
    def reads_definitions(self) -> bool:
        return not WEIGHTINGS.isdisjoint(self.parts)

    @property
    def ancestors(self) -> int:
        return int("parent" in self.parts)

    @property
    def learns(self) -> bool:
        return "attention" in self.parts or any(getattr(self, name) is None for name in self._grid)

    def settings(self) -> dict[str, float]:
        """Those that this recipe uses."""
        given = {name: getattr(self, name) for name in self._grid}
        return {name: self._grid[name][0] if v is None else v for name, v in given.items()}

    def fit(self, ingredients: Ingredients, judge: Judge) -> "Recipe":
        """One setting at a time, which costs their sum and not their product."""
        recipe = self
        if "attention" in self.parts:
            learned = learn_attention(ingredients.definitions, judge.images)
            recipe = replace(recipe, attention=tuple(learned.tolist()))
        for name, values in self._grid.items():
            if getattr(self, name) is None:
                changes: list[dict[str, Any]] = [{name: value} for value in values]
                candidates = (replace(recipe, **change) for change in changes)
                recipe = max(candidates, key=lambda r: judge.accuracy(r.transform(ingredients)))
        return recipe

    def transform(self, ingredients: Ingredients) -> Floats:
        """One row per class, of zeros if nothing is known. A missing part is left out."""
        if "parent" not in self.parts:
            return self._own(ingredients)
        parents = self._own(ingredients.parents)
        if self.parts == ("parent",):
            return parents
        return _mixed(self._own(ingredients), parents, CHILD_SHARE)

    def word_weights(self, definitions: Definitions) -> Floats:
        """Each word's weight within its definition."""
        logits: Floats = np.zeros(len(definitions.words))
        if "visualness" in self.parts:
            logits = self.visualness.of(definitions.words) / self.settings()["tau"]
        elif self.attention:
            logits = definitions.vectors @ np.array(self.attention)
        return definitions.weights(logits)

    def words(self, ingredients: Ingredients) -> tuple[Floats, Integers] | None:
        """The distinct word vectors that the recipe reads, and each class's rows, padded by -1."""
        sources = [ingredients] * (self.parts != ("parent",))
        sources += [ingredients.parents] * ("parent" in self.parts)
        columns = [each.name_words for each in sources if self._reads_names]
        if self.reads_definitions:
            columns += [[s.vectors for s in each.definitions.sentences] for each in sources]
        numbers: dict[bytes, int] = {}
        own = [
            list({numbers.setdefault(v.tobytes(), len(numbers)): 0 for v in np.concatenate(cells)})
            for cells in zip(*columns, strict=True)
        ]
        rows = np.full((len(own), max(1, *map(len, own))), -1, np.int32)
        for row, listed in zip(rows, own, strict=True):
            row[: len(listed)] = listed
        vectors = np.frombuffer(b"".join(numbers), np.float32)
        return vectors.reshape(-1, ingredients.lexicon.dim), rows

    @property
    def _reads_names(self) -> bool:
        return "name" in self.parts or not self.reads_definitions

    @property
    def _grid(self) -> dict[str, tuple[float, ...]]:
        grid: dict[str, tuple[float, ...]] = {"tau": TAUS} if "visualness" in self.parts else {}
        return grid | {"mu": MUS} if "name" in self.parts and self.reads_definitions else grid

    def _own(self, ingredients: Ingredients) -> Floats:
        if not self.reads_definitions:
            return ingredients.name_vectors
        definitions = ingredients.definitions
        is_plain = "definition" in self.parts
        defined = (
            definitions.plain()
            if is_plain
            else definitions.weighted(self.word_weights(definitions))
        )
        if not self._reads_names:
            return defined
        return _mixed(defined, ingredients.name_vectors, self.settings()["mu"])


def _mixed(first: Floats, second: Floats, share: float) -> Floats:
    """Thesis 3.18."""
    return share * unit_rows(first) + (1 - share) * unit_rows(second)
