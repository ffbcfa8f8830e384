"""The recipes, by name."""

from typing import Any

from embeddings.recipes.best import BEST, BestRecipe
from embeddings.recipes.recipe import Recipe

# These stand alone. Any other recipe is some of `PARTS`, such as name+parent.
RECIPES: dict[str, type[Recipe]] = {BEST: BestRecipe}


def recipe_of(parts: tuple[str, ...], **settings: Any) -> Recipe:
    """Build the recipe with these parts, such as ("name", "parent") or ("best",)."""
    recipe_class = RECIPES.get(parts[0], Recipe)
    return recipe_class(parts, **settings)
