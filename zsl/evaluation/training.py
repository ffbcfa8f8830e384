"""The seen side of a data set. Every choice is made through it, so none can touch a test image."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Integers
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.evaluation.selection import Fold, make_folds, select
from zsl.models.base import Model


@dataclass(frozen=True)
class Training:
    """The usable seen classes and their images. Methods take the whole data set's prototypes."""

    classes: Integers  # the seen ones that have images and a prototype
    samples: Samples
    validation: Integers | None  # positions in `classes`
    _folds: dict[tuple[type[Model], int], list[Fold]] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, known: NDArray[np.bool_]) -> "Training":
        """The training side of `dataset`; `known` says which classes have a prototype."""
        seen, named = dataset.seen, dataset.validation
        usable = seen[known[seen] & (dataset.samples.counts[seen] > 0)]
        validation = np.flatnonzero(np.isin(usable, named)) if len(named) else None
        return cls(usable, dataset.samples.of_classes(usable), validation)

    def select(
        self,
        model: Model,
        prototypes: Prototypes,
        progress: Callable[[float], None] = lambda share: None,
    ) -> tuple[Model, float]:
        """The best point of the model's grid, not fitted, and its validation top-1."""
        cache_key = type(model), model.seed
        if cache_key not in self._folds:
            self._folds[cache_key] = make_folds(model, self.samples, self.validation)
        return select(model, prototypes.take(self.classes), self._folds[cache_key], progress)

    def fit(self, model: Model, prototypes: Prototypes) -> Model:
        """Fit the model on all the usable seen classes."""
        return model.fit(self.samples, prototypes.take(self.classes))
