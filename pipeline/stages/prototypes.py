"""Prototypes: one vector per class, from word vectors and a recipe."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from embeddings.recipes.ingredients import Ingredients
from embeddings.recipes.recipe import Recipe
from embeddings.recipes.text import ClassText
from pipeline.classes.benchmarks import Benchmark
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.descriptions import Describer
from pipeline.classes.fitting import Described
from pipeline.classes.gaps import gaps
from pipeline.classes.lookup import Vectors, checksums_of, lexicon_for
from pipeline.errors import InputError
from pipeline.stages.base import Outcome, Stage, Workspace
from pipeline.store.manifest import digest
from zsl.datasets.prototypes import save_prototypes

PROTOTYPES, WORD_WEIGHTS = "prototypes.npz", "word-weights.json"


@dataclass(frozen=True)
class Texts:
    """What a recipe reads of some classes."""

    classes: Sequence[ClassEntry]
    texts: Sequence[ClassText]
    notices: Mapping[str, list[str]]

    @classmethod
    def of(cls, classes: Sequence[ClassEntry], recipe: Recipe, wordnet: Path | None) -> "Texts":
        describer = Describer.of(classes, recipe, wordnet)
        texts = describer.texts()
        return cls(classes, texts, {key: [*v.values()] for key, v in describer.notices.items()})

    @cached_property
    def checksum(self) -> str:
        # Not the splits, so that every split of one data set can share its prototypes.
        names = [(entry.id, entry.synonyms) for entry in self.classes]
        return digest([names, list(map(repr, self.texts)), self.notices])

    def embedded(self, vectors: Vectors) -> Described:
        ingredients = Ingredients(lexicon_for(self.texts, vectors), self.texts)
        return Described([entry.id for entry in self.classes], ingredients)

    def tell_gaps(self, described: Described, recipe: Recipe, outcome: Outcome) -> None:
        vectors = recipe.transform(described.ingredients)
        if not vectors.any():
            labels = ", ".join(entry.label for entry in self.classes[:5])
            raise InputError(f"the vectors know no word of any class, such as {labels}")
        found = gaps(self.classes, described.ingredients, recipe, vectors)
        for message, names in {**self.notices, **found}.items():
            outcome.notice(message, names)


def recipe_settings(recipe: Recipe) -> dict[str, Any]:
    """What was asked for, before fitting."""
    settings = {name: getattr(recipe, name) for name in recipe.settings()}
    if "visualness" in recipe.parts:
        settings["visualness"] = digest(recipe.visualness.measured)
    return {"recipe": "+".join(recipe.parts)} | settings


@dataclass(frozen=True)
class PrototypesStage(Stage):
    KIND = "prototypes"
    REVISION = 1

    texts: Texts
    vectors: Vectors
    recipe: Recipe
    benchmark: Benchmark | None = None  # whose seen classes the recipe may learn from
    seed: int = 0

    def __post_init__(self) -> None:
        if "attention" in self.recipe.parts and not self.benchmark:
            raise InputError("attention is learned from the seen classes' images; give features")

    def settings(self) -> dict[str, Any]:
        return recipe_settings(self.recipe) | ({"seed": self.seed} if self._teacher else {})

    def inputs(self) -> dict[str, str]:
        images = self._teacher.checksums() if self._teacher else {}
        return images | {"texts": self.texts.checksum} | checksums_of(self.vectors)

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        described, recipe = self.texts.embedded(self.vectors), self.recipe
        self.texts.tell_gaps(described, recipe, outcome)
        if self._teacher:
            recipe = described.fit(recipe, self._teacher.load(), self.seed)
        coverage = [name.coverage.value for name in described.ingredients.names]
        save_prototypes(
            described.prototypes(recipe),
            work.out / PROTOTYPES,
            names=[", ".join(entry.synonyms) for entry in self.texts.classes],
            coverage=coverage,
            recipe="+".join(recipe.parts),
            **recipe.settings(),
        )
        if recipe.reads_definitions:
            (work.out / WORD_WEIGHTS).write_text(json.dumps(_word_weights(described, recipe)))
        outcome.facts |= {"classes": len(coverage)} | recipe.settings()
        outcome.counted.update(coverage)

    @property
    def _teacher(self) -> Benchmark | None:
        return self.benchmark if self.recipe.learns else None


def _word_weights(described: Described, recipe: Recipe) -> dict[str, list[tuple[str, float]]]:
    definitions = described.ingredients.definitions
    weights = iter(recipe.word_weights(definitions).round(4).tolist())
    return {
        class_id: [(word, next(weights)) for word in sentence.words]
        for class_id, sentence in zip(described.ids, definitions.sentences, strict=True)
    }
