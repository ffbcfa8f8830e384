"""Recipes by name, and the adapter that gives a plug-in the interface of the built-in ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from embeddings.arrays import Floats
from embeddings.recipes.best import RECIPES, recipe_of
from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.recipe import PARTS, WEIGHTINGS, Recipe, RecipeValidation
from pipeline.classes.descriptions import class_text
from pipeline.errors import InputError, one_of
from pipeline.plugins.loading import load_plugin, loaded_plugin
from pipeline.plugins.plugin import Plugin, as_json, seeded

BUILT_IN = (*PARTS, *RECIPES)


def is_built_in(name: str) -> bool:
    """Whether a checked name is one of tagvec's own recipes."""
    return all(part in BUILT_IN for part in name.split("+"))


def parts_of(name: str) -> tuple[str, ...]:
    """The parts of a checked name. A plug-in is one part."""
    return tuple(name.split("+")) if is_built_in(name) else (name,)


def checked_recipe_name(text: str, folder: Path | None = None) -> str:
    """Check a recipe and put its parts in order, or load the plug-in that a user names."""
    text = text.strip()
    if ":" in text or ("+" not in text and text.lower() not in BUILT_IN):
        return load_plugin("recipe", text, BUILT_IN, folder).name
    parts = {one_of(part.strip(), BUILT_IN, "recipe") for part in text.split("+")}
    for name in sorted(parts & RECIPES.keys()):
        if len(parts) > 1:
            raise InputError(f"the recipe {name} is whole; it takes no other part")
        return name
    if len(parts & WEIGHTINGS) > 1:
        parts.discard("definition")  # the unweighted one gives way to a weighted one
    if len(parts & WEIGHTINGS) > 1:
        raise InputError("a definition is weighted by visualness or by attention, not by both")
    return "+".join(part for part in PARTS if part in parts)


def plain_recipe(name: str, mu: float | None = None) -> Recipe:
    """The unfitted recipe of a checked name, without a table of visualness."""
    if is_built_in(name):
        return recipe_of(parts_of(name), mu=mu)
    return PluginRecipe((name,))


@dataclass(frozen=True)
class PluginRecipe(Recipe):
    """Runs the plug-in that its only part names, and checks what it returns."""

    chosen: int | None = None  # the place of its settings in the grid

    @property
    def plugin(self) -> Plugin:
        return loaded_plugin("recipe", self.parts[0])

    @property
    def reads_definitions(self) -> bool:
        return getattr(self.plugin.target, "DEFINITIONS", False)

    @property
    def ancestors(self) -> int:
        return getattr(self.plugin.target, "ANCESTORS", 0)

    @property
    def learns(self) -> bool:
        return self.chosen is None and len(self.plugin.grid_points()) > 1

    def grid_point(self) -> dict[str, Any]:
        """The settings that it uses, as JSON can hold them."""
        return as_json(self._settings)

    def fit(self, class_vectors: ClassVectors, validation: RecipeValidation) -> "PluginRecipe":
        """Choose the settings by the validation score. The first in the grid win a tie."""
        count = len(self.plugin.grid_points())
        candidates = [replace(self, chosen=place) for place in range(count)]
        return max(candidates, key=lambda each: validation.accuracy(each.transform(class_vectors)))

    def transform(self, class_vectors: ClassVectors) -> Floats:
        settings = self._settings
        classes = _Classes(class_vectors, self.reads_definitions, self.ancestors)
        with self.plugin.running("transform", settings), seeded(0):
            result = self.plugin.instance(settings).transform(classes)
        return self.plugin.matrix(result, len(classes), None, "transform", settings)

    def require_independent_rows(self, class_vectors: ClassVectors) -> None:
        """Refuse prototypes that would change with the list, as a classifier's lists do."""
        half = class_vectors.classes[: len(class_vectors.classes) // 2 + 1]
        alone = self.transform(replace(class_vectors, classes=half))
        together = self.transform(class_vectors)[: len(half)]
        if alone.shape != together.shape or not np.allclose(alone, together, atol=1e-4):
            problem = "for a classifier, a class's prototype must not depend on the other classes"
            raise self.plugin.failure(problem, self._settings)

    def words(self, class_vectors: ClassVectors) -> None:
        """Return None, since no word need lie in the space of these prototypes."""

    @property
    def _settings(self) -> dict[str, Any]:
        points = self.plugin.grid_points()
        if (self.chosen or 0) >= len(points):
            raise self.plugin.failure("its GRID has changed since it was fitted", {})
        return points[self.chosen or 0]


@dataclass(frozen=True)
class _Classes:
    """The protocol `Classes`. Its arrays are copies, which a plug-in may change."""

    _vectors: ClassVectors
    _has_definitions: bool
    _ancestors: int

    def __len__(self) -> int:
        return len(self._vectors.classes)

    @property
    def names(self) -> list[tuple[str, ...]]:
        return [tuple(name.text for name in text.synonyms) for text in self._vectors.classes]

    @property
    def definitions(self) -> list[str]:
        self._require_definitions()
        return [text.definition.text if text.definition else "" for text in self._vectors.classes]

    @property
    def name_vectors(self) -> Floats:
        return self._vectors.name_vectors.copy()

    @property
    def definition_vectors(self) -> Floats:
        self._require_definitions()
        return self._vectors.definitions.sentence_vectors()

    @property
    def parents(self) -> "_Classes":
        if self._ancestors < 1:
            raise ValueError("set the recipe's ANCESTORS to the number of generations it reads")
        return _Classes(self._vectors.parents, self._has_definitions, self._ancestors - 1)

    def embed(self, texts: Sequence[str]) -> Floats:
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise TypeError("embed takes a list of strings")
        phrases = [class_text([text]) for text in texts]
        assert self._vectors.lexicon_for is not None
        names = self._vectors.lexicon_for(phrases).names(phrases)
        return np.array([name.vector for name in names]).reshape(-1, self._vectors.lexicon.dim)

    def _require_definitions(self) -> None:
        if not self._has_definitions:
            raise ValueError("set the recipe's DEFINITIONS to True to read definitions")
