"""Recipes as users name them, with their settings."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo

from embeddings.recipes.best import RECIPES, BestRecipe
from embeddings.recipes.recipe import PARTS, Recipe
from embeddings.recipes.word_weights import Visualness
from pipeline.engine.options import Options, Seed
from pipeline.errors import InputError
from pipeline.plugins import runs
from pipeline.plugins.recipes import PluginRecipe, checked_recipe_name, parts_of, plain_recipe
from pipeline.store.manifest import digest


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


def make_recipe(name: str, options: RecipeOptions, visualness: Visualness | None) -> Recipe:
    """The unfitted recipe of a name such as `name+definition`."""
    parts = parts_of(name)
    if "visualness" not in parts:
        return plain_recipe(name, options.mu)
    if visualness is None:
        raise InputError(f"the recipe {name} needs `visualness`, a table from `tagvec visualness`")
    return Recipe(parts, options.mu, options.tau, visualness)
