"""What is written about classes, its vectors, and what those leave unknown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from embeddings.recipes.best import BEST
from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.lexicon import ClassText, Coverage
from embeddings.recipes.recipe import Recipe, RecipeValidation
from embeddings.recipes.word_weights import ClassMeans
from pipeline.classes.class_list import ClassEntry
from pipeline.classes.descriptions import ClassDescriber
from pipeline.errors import InputError
from pipeline.prototypes.lookup import VectorSource, lexicon_for
from pipeline.store.manifest import digest
from zsl.arrays import Floats
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.evaluation.spaces import SpaceValidation
from zsl.evaluation.training import Training
from zsl.models.ridge import RidgeSemanticToVisual

NO_PROTOTYPE = "classes with no known word, so no prototype"
NAME_GAPS = {
    Coverage.UNKNOWN: "classes with no known word in their name",
    Coverage.GUESSED: "classes only guessed from subwords",
    Coverage.PARTIAL: "classes with some unknown words",
}


@dataclass(frozen=True)
class EmbeddedClasses:
    """Classes by id, with the vectors of what is written about them."""

    ids: Sequence[str]
    class_vectors: ClassVectors

    def prototypes(self, recipe: Recipe) -> Prototypes:
        """Build one prototype per class, with its words' vectors if the recipe keeps those."""
        vectors = recipe.transform(self.class_vectors).astype(np.float32)
        words = recipe.words(self.class_vectors)
        if not words:
            return Prototypes(self.ids, vectors)
        word_vectors, word_rows = words
        return Prototypes(self.ids, vectors, word_vectors, word_rows)

    def fit(self, recipe: Recipe, dataset: Dataset, seed: int) -> Recipe:
        """Learn the recipe's settings on held-out seen classes."""
        if not recipe.learns:
            return recipe

        def in_dataset_order(vectors: Floats) -> Prototypes:
            return Prototypes(self.ids, vectors).of(dataset.ids).normalised()

        initial = in_dataset_order(recipe.transform(self.class_vectors))
        training = Training.of(dataset, initial.known)
        samples = training.samples
        row_of = {class_id: row for row, class_id in enumerate(self.ids)}
        seen_rows = [row_of[dataset.ids[number]] for number in training.classes]
        means = np.zeros((len(row_of), samples.dim))
        means[seen_rows] = samples.class_sums / samples.counts[:, None]
        counts = np.zeros(len(row_of), np.int64)
        counts[seen_rows] = samples.counts
        ridge = RidgeSemanticToVisual(seed=seed)

        def accuracy(vectors: Floats) -> float:
            return training.select(ridge, in_dataset_order(vectors))[1]

        spaces = cache(partial(SpaceValidation, training, seed))

        def by_class(vectors: Floats) -> Floats:
            return spaces().accuracies(in_dataset_order(vectors))

        validation = RecipeValidation(ClassMeans(means, counts), accuracy, by_class)
        return recipe.fit(self.class_vectors, validation)


@dataclass(frozen=True)
class ClassTexts:
    """What a recipe reads of some classes."""

    classes: Sequence[ClassEntry]
    texts: Sequence[ClassText]
    notices: Mapping[str, list[str]]

    @classmethod
    def of(
        cls, classes: Sequence[ClassEntry], recipe: Recipe, wordnet: Path | None
    ) -> "ClassTexts":
        """Look up the definitions and parents that the recipe needs."""
        describer = ClassDescriber.of(classes, recipe, wordnet)
        texts = describer.texts()
        notices = {message: list(labels.values()) for message, labels in describer.notices.items()}
        return cls(classes, texts, notices)

    @cached_property
    def checksum(self) -> str:
        # Not the splits, so that every split of one data set can share its prototypes.
        names = [(entry.id, entry.synonyms) for entry in self.classes]
        return digest([names, repr(self.texts), self.notices])

    def embedded(self, vectors: VectorSource) -> EmbeddedClasses:
        """Look the texts up in these vectors."""
        open_lexicon = partial(lexicon_for, vectors=vectors)
        class_vectors = ClassVectors(open_lexicon(self.texts), self.texts, open_lexicon)
        return EmbeddedClasses([entry.id for entry in self.classes], class_vectors)

    def gaps(self, embedded: EmbeddedClasses, recipe: Recipe) -> dict[str, list[str]]:
        """Warnings of missing or incomplete prototypes. It is an error if no class has one."""
        vectors = recipe.transform(embedded.class_vectors)
        if not vectors.any():
            labels = ", ".join(entry.label for entry in self.classes[:5])
            raise InputError(f"the vectors know no word of any class, such as {labels}")
        found = {**self.notices, **_gaps(self.classes, embedded.class_vectors, recipe, vectors)}
        return {message: names for message, names in found.items() if names}


def _gaps(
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
    return notices
