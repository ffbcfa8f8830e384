"""Prototypes: one vector per class, from word vectors and a recipe."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo

from embeddings.recipes.best import BestRecipe
from embeddings.recipes.recipe import PARTS, Recipe
from embeddings.recipes.registry import RECIPES
from pipeline.engine.options import Options, Seed
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.plugins import runs
from pipeline.plugins.recipes import PluginRecipe, checked_recipe_name
from pipeline.store.manifest import digest
from pipeline.zeroshot.benchmarks import Benchmark
from pipeline.zeroshot.fitting import EmbeddedClasses
from pipeline.zeroshot.lookup import Vectors, checksums_of
from pipeline.zeroshot.texts import ClassTexts
from zsl.datasets.prototypes import save_prototypes

PROTOTYPES = "prototypes.npz"
WORD_WEIGHTS = "word-weights.json"


def _recipe_name(text: str, info: ValidationInfo) -> str:
    return checked_recipe_name(text, folder=info.context)  # the context is a config's folder


RecipeName = Annotated[str, AfterValidator(_recipe_name)]


class RecipeOptions(Options):
    """What all recipes of a run share. None leaves a setting to be chosen on validation classes."""

    mu: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The definition's share against the name [default: chosen, or 0.7].",
    )
    tau: float | None = Field(
        default=None, ge=1e-6, description="Visualness's temperature [default: chosen, or 5]."
    )


class PrototypeOptions(RecipeOptions):
    """One recipe with its settings, as a command names it."""

    recipe: RecipeName = Field(
        default="name",
        description=f"Any of {', '.join(PARTS)}, joined by +; {', '.join(RECIPES)}; "
        "or your own, as module:Class.",
    )
    visualness: Path | None = Field(default=None, description="A table from `tagvec visualness`.")
    seed: Seed = Field(
        default=0, description="Draws the validation classes; also the model's seed."
    )


def recipe_settings(recipe: Recipe) -> dict[str, Any]:
    """Describe a recipe for a fingerprint: as it was asked for, before any fitting."""
    settings = {name: getattr(recipe, name) for name in recipe.settings()}
    if "visualness" in recipe.parts:
        settings["visualness"] = digest(recipe.visualness.measured)
    if isinstance(recipe, BestRecipe):
        settings["recipe_revision"] = recipe.revision
    if isinstance(recipe, PluginRecipe):
        settings[runs.SETTING] = runs.current_run()
    return {"recipe": "+".join(recipe.parts)} | settings


@dataclass(frozen=True)
class PrototypesStage(Stage):
    """Embeds each class's texts and combines them, by a recipe, into one vector per class."""

    KIND = "prototypes"
    REVISION = 1

    texts: ClassTexts
    vectors: Vectors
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
        embedded = self.texts.embedded(self.vectors)
        recipe = self.recipe
        self.texts.report_gaps(embedded, recipe, outcome)
        if self._training_data:
            recipe = embedded.fit(recipe, self._training_data.load(), self.seed)
        coverage = [name.coverage.value for name in embedded.class_vectors.names]
        save_prototypes(
            embedded.prototypes(recipe),
            work.out / PROTOTYPES,
            names=[", ".join(entry.synonyms) for entry in self.texts.classes],
            coverage=coverage,
            recipe="+".join(recipe.parts),
            **recipe.settings(),
        )
        if isinstance(recipe, PluginRecipe):
            outcome.facts |= {f"chosen {key}": each for key, each in recipe.grid_point().items()}
        elif recipe.reads_definitions:
            (work.out / WORD_WEIGHTS).write_text(json.dumps(_word_weights(embedded, recipe)))
        outcome.facts |= {"classes": len(coverage)} | recipe.settings()
        outcome.counted.update(coverage)

    @property
    def _training_data(self) -> Benchmark | None:
        """The benchmark, if the recipe has anything to learn from it."""
        return self.benchmark if self.recipe.learns else None


def _word_weights(embedded: EmbeddedClasses, recipe: Recipe) -> dict[str, list[tuple[str, float]]]:
    """List, by class id, each word of the definition with its weight in the prototype."""
    definitions = embedded.class_vectors.definitions
    weights = recipe.word_weights(definitions).round(4).tolist()  # of all definitions, end to end
    by_class = {}
    start = 0
    for class_id, sentence in zip(embedded.ids, definitions.sentences, strict=True):
        end = start + len(sentence.words)
        by_class[class_id] = list(zip(sentence.words, weights[start:end], strict=True))
        start = end
    return by_class
