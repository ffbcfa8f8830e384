"""Prototypes: one vector per class, from word vectors and a recipe."""

from dataclasses import dataclass
from typing import Any

from embeddings.recipes.recipe import Recipe
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.plugins.recipes import PluginRecipe
from pipeline.prototypes.builder import PrototypeBuilder
from pipeline.prototypes.lookup import VectorSource, checksums_of
from pipeline.prototypes.recipes import (
    recipe_settings,
)
from pipeline.prototypes.texts import ClassTexts
from pipeline.zeroshot.benchmarks import Benchmark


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
