"""Prototype recipes by name."""

from embeddings.recipes.base import Recipe
from embeddings.recipes.name import NameRecipe

RECIPES: dict[str, type[Recipe]] = {"name": NameRecipe}
