"""Naming the classes whose prototypes are less than they should be."""

from collections import defaultdict
from collections.abc import Sequence

from embeddings.recipes.best import BEST
from embeddings.recipes.ingredients import Ingredients
from embeddings.recipes.lexicon import Coverage
from embeddings.recipes.recipe import Recipe
from pipeline.classes.class_list import ClassEntry
from zsl.arrays import Floats

NO_PROTOTYPE = "classes with no known word, so no prototype"
NAME_GAPS = {
    Coverage.UNKNOWN: "classes with no known word in their name",
    Coverage.GUESSED: "classes only guessed from subwords",
    Coverage.PARTIAL: "classes with some unknown words",
}


def gaps(
    classes: Sequence[ClassEntry], ingredients: Ingredients, recipe: Recipe, vectors: Floats
) -> dict[str, list[str]]:
    """Each notice, and its classes or words."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    twins = defaultdict(list)
    for row, entry in enumerate(classes):
        if not vectors[row].any():
            found[NO_PROTOTYPE].append(entry.label)
            continue
        twins[vectors[row].tobytes()].append(entry.label)
        name = ingredients.names[row]
        if {"name", BEST} & {*recipe.parts} and name.coverage in NAME_GAPS:
            lacks = f" (lacks {', '.join(name.missing)})" * (name.coverage == Coverage.PARTIAL)
            found[NAME_GAPS[name.coverage]].append(entry.label + lacks)
        for number in name.unknown_to:
            found[f"classes whose name is unknown to the vectors in place {number}"].append(
                entry.label
            )
        if recipe.reads_definitions and not ingredients.definitions.sentences[row].whole.any():
            found["classes with no definition, or no known word in it"].append(entry.label)
        if recipe.ancestors and not ingredients.parents.name_vectors[row].any():
            found["classes with no parent, or no known word in its name"].append(entry.label)
    groups = [" = ".join(labels) for labels in twins.values() if len(labels) > 1]
    found["groups of classes with identical prototypes"] = groups
    if "visualness" in recipe.parts:
        words = {*ingredients.definitions.words, *ingredients.parents.definitions.words}
        message = f"words without a visualness, given the neutral {recipe.visualness.neutral:.2f}"
        found[message] = sorted(words - recipe.visualness.measured.keys())
    return {message: names for message, names in found.items() if names}
