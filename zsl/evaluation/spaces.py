"""Judging many sets of prototypes for the same classes, as the model `best` would use them."""

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.evaluation.accuracy import class_accuracies
from zsl.evaluation.training import Training, make_folds
from zsl.models.whitened_kernel import Solver, Targets, WhitenedKernelRidge


class SpaceValidation:
    """Holds out every seen class once. The features are whitened once for all prototypes."""

    def __init__(self, training: Training, seed: int) -> None:
        self._classes = training.classes
        self._folds = make_folds(WhitenedKernelRidge(seed=seed), training.samples, None)
        self._targets = [Targets(fold.training) for fold in self._folds]

    def accuracies(self, prototypes: Prototypes) -> Floats:
        """Each held-out class's top-1, for the whole data set's prototypes."""
        seen = prototypes.take(self._classes)
        # Columns of zeros would only cost time.
        seen = Prototypes(seen.ids, seen.vectors[:, seen.vectors.any(axis=0)])
        found = []
        for fold, targets in zip(self._folds, self._targets, strict=True):
            model = WhitenedKernelRidge(penalty=0.3)
            model.fit_with(Solver(targets, seen.vectors[fold.kept]))
            found.append(class_accuracies(model, fold.validation, seen.take(fold.held_out))[0])
        return np.concatenate(found)
