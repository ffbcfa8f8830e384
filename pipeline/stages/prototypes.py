"""Prototypes: one vector per class, from word vectors and a recipe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from embeddings.recipes.best import Weights, choose_weights, concatenate
from embeddings.recipes.recipe import Recipe
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.plugins.recipes import PluginRecipe
from pipeline.prototypes.builder import PROTOTYPES, PrototypeBuilder
from pipeline.prototypes.lookup import VectorSource, checksums_of
from pipeline.prototypes.recipes import (
    recipe_settings,
)
from pipeline.prototypes.texts import ClassTexts
from pipeline.store.artifact import InMemory, Input
from pipeline.zeroshot.benchmarks import Benchmark
from zsl.datasets.prototypes import Prototypes, is_from_image_text, save_prototypes
from zsl.evaluation.spaces import SpaceValidation
from zsl.evaluation.training import Training


@dataclass(frozen=True)
class PrototypesStage(Stage):
    """Embeds each class's texts and combines them, by a recipe, into one vector per class."""

    KIND = "prototypes"
    REVISION = 2

    texts: ClassTexts
    vectors: VectorSource
    recipe: Recipe
    benchmark: Benchmark | None = None  # whose seen classes the recipe may learn from
    seed: int = 0

    def __post_init__(self) -> None:
        if "attention" in self.recipe.parts and not self.benchmark:
            raise InputError("attention is learned from the seen classes' images; give features")

    def settings(self) -> dict[str, Any]:
        settings = recipe_settings(self.recipe)
        if self._training_data:
            settings["seed"] = self.seed
        return settings

    def inputs(self) -> dict[str, str]:
        images = self._training_data.checksums() if self._training_data else {}
        return images | {"texts": self.texts.checksum} | checksums_of(self.vectors)

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        dataset = self._training_data.load() if self._training_data else None
        builder = PrototypeBuilder(self.vectors, self.recipe)
        built = builder.build_from(self.texts, dataset, self.seed)
        built.save(work.out)
        recipe = built.recipe
        if isinstance(recipe, PluginRecipe):
            outcome.facts |= {f"chosen {key}": each for key, each in recipe.grid_point().items()}
        outcome.facts |= {"classes": len(built.names)} | recipe.settings()
        outcome.counted.update(built.coverage)
        outcome.notice_all(built.notices)

    @property
    def _training_data(self) -> Benchmark | None:
        """The benchmark, if the recipe has anything to learn from it."""
        return self.benchmark if self.recipe.learns else None


@dataclass(frozen=True)
class JoinedPrototypesStage(Stage):
    """Lays sets of prototypes side by side, weighed as the recipe `best` weighs its spaces."""

    KIND = "prototypes"
    REVISION = 1

    parts: Sequence[Input | None]  # None stands for the benchmark's own attributes
    benchmark: Benchmark
    seed: int

    def settings(self) -> dict[str, Any]:
        return {"seed": self.seed, "joined": len(self.parts)}

    def inputs(self) -> dict[str, str]:
        parts = {f"part {n}": part.checksum for n, part in enumerate(self.parts, start=1) if part}
        return self.benchmark.checksums() | parts

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        dataset = self.benchmark.load()
        given = [self.benchmark.prototypes(each).of(dataset.ids) for each in self.parts]
        spaces = [each.normalised().vectors for each in given]
        known = np.any([each.known for each in given], axis=0)
        validation = SpaceValidation(Training.of(dataset, known), self.seed)

        def joined(weights: Weights) -> Prototypes:
            return Prototypes(dataset.ids, concatenate(spaces, np.array(weights))).normalised()

        weights = choose_weights(len(spaces), lambda each: validation.accuracies(joined(each)))
        chosen = {f"weight_{number}": weight for number, weight in enumerate(weights, start=1)}
        files = [each.path for each in self.parts if each and not isinstance(each, InMemory)]
        marks = {"image_text": True} if any(map(is_from_image_text, files)) else {}
        save_prototypes(joined(weights), work.out / PROTOTYPES, **chosen, **marks)
        outcome.facts |= chosen
