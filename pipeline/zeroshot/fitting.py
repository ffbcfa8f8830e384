"""A recipe together with the seen classes' images: what it learns, and the prototypes it gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embeddings.recipes.attention import ClassMeans
from embeddings.recipes.class_vectors import ClassVectors
from embeddings.recipes.recipe import Recipe, RecipeValidation
from zsl.arrays import Floats
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.evaluation.training import Training
from zsl.models.ridge import RidgeSemanticToVisual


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
        """Learn the recipe's settings, scored by ridge-s2v on held-out seen classes."""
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

        return recipe.fit(self.class_vectors, RecipeValidation(ClassMeans(means, counts), accuracy))
