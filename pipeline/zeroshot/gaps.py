"""Warnings about classes whose prototypes are missing, incomplete or identical."""

from collections import defaultdict
from collections.abc import Sequence

from embeddings.recipes.best import BEST
from embeddings.recipes.class_vectors import ClassVectors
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
    classes: Sequence[ClassEntry], class_vectors: ClassVectors, recipe: Recipe, vectors: Floats
) -> dict[str, list[str]]:
    """Return each warning that applies, with the classes or words that it is about."""
    notices: defaultdict[str, list[str]] = defaultdict(list)
    labels_by_prototype = defaultdict(list)
    reads_names = "name" in recipe.parts or BEST in recipe.parts
    for row, entry in enumerate(classes):
        if not vectors[row].any():
            notices[NO_PROTOTYPE].append(entry.label)
            continue
        labels_by_prototype[vectors[row].tobytes()].append(entry.label)
        name = class_vectors.names[row]
        if reads_names and name.coverage in NAME_GAPS:
            label = entry.label
            if name.coverage == Coverage.PARTIAL:
                label += f" (lacks {', '.join(name.missing)})"
            notices[NAME_GAPS[name.coverage]].append(label)
        for number in name.unknown_to:
            message = f"classes whose name is unknown to the vectors in place {number}"
            notices[message].append(entry.label)
        if recipe.reads_definitions and not class_vectors.definitions.sentences[row].whole.any():
            notices["classes with no definition, or no known word in it"].append(entry.label)
        if recipe.ancestors and not class_vectors.parents.name_vectors[row].any():
            notices["classes with no parent, or no known word in its name"].append(entry.label)

    for labels in labels_by_prototype.values():
        if len(labels) > 1:
            notices["groups of classes with identical prototypes"].append(" = ".join(labels))
    if "visualness" in recipe.parts:
        words = {*class_vectors.definitions.words, *class_vectors.parents.definitions.words}
        message = f"words without a visualness, given the neutral {recipe.visualness.neutral:.2f}"
        notices[message] = sorted(words - recipe.visualness.measured.keys())
    return {message: names for message, names in notices.items() if names}
