"""A recipe together with the seen classes' images: what it learns, and the prototypes it gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embeddings.recipes.attention import ClassMeans
from embeddings.recipes.ingredients import Ingredients
from embeddings.recipes.recipe import Judge, Recipe
from zsl.arrays import Floats
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.evaluation.training import Training
from zsl.models.ridge import RidgeSemanticToVisual


@dataclass(frozen=True)
class EmbeddedClasses:
    """Classes by id, with the vectors of what is written about them."""

    ids: Sequence[str]
    ingredients: Ingredients

    def prototypes(self, recipe: Recipe) -> Prototypes:
        vectors = recipe.transform(self.ingredients).astype(np.float32)
        return Prototypes(self.ids, vectors, *recipe.words(self.ingredients) or ())

    def fit(self, recipe: Recipe, dataset: Dataset, seed: int) -> Recipe:
        """Judged by ridge-s2v on held-out seen classes, as in the thesis."""
        if not recipe.learns:
            return recipe

        def in_dataset_order(vectors: Floats) -> Prototypes:
            return Prototypes(self.ids, vectors).of(dataset.ids).normalised()

        training = Training.of(dataset, in_dataset_order(recipe.transform(self.ingredients)).known)
        samples, rows = training.samples, {each: row for row, each in enumerate(self.ids)}
        seen = [rows[dataset.ids[number]] for number in training.classes]
        means, counts = np.zeros((len(rows), samples.dim)), np.zeros(len(rows), np.int64)
        means[seen], counts[seen] = samples.class_sums / samples.counts[:, None], samples.counts
        ridge = RidgeSemanticToVisual(seed=seed)

        def accuracy(vectors: Floats) -> float:
            return training.select(ridge, in_dataset_order(vectors))[1]

        return recipe.fit(self.ingredients, Judge(ClassMeans(means, counts), accuracy))
