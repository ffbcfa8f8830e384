"""GFZSL, the generative framework of Verma and Rai, in its inductive and linear form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, Scorer, powers_of_ten


@dataclass(kw_only=True)
class Gfzsl(Model):
    """A class is a Gaussian, whose mean and log variances are ridge regressions on its prototype.

    `floor` times the mean variance is added to each variance, since many features are always 0.
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "floor": [0.1, 1.0, 10.0],
        "penalty": powers_of_ten(1, -2, per_decade=2),
        "variance_penalty": [0.1, 10.0, 1000.0],
    }

    floor: float = 1.0
    penalty: float = 0.1
    variance_penalty: float = 10.0
    centre_: Floats = field(init=False, repr=False, compare=False)
    means_: Floats = field(init=False, repr=False, compare=False)
    log_variances_: Floats = field(init=False, repr=False, compare=False)

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return next(self._fitted([self], samples, prototypes))

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        return self._fitted(list(self._candidates(*self.GRID)), samples, prototypes)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        semantic = np.c_[prototypes.vectors - self.centre_, np.ones(len(prototypes))]
        means, logs = semantic @ self.means_, semantic @ self.log_variances_
        precisions = np.exp(-logs)
        constants = (means**2 * precisions + logs).sum(axis=1)
        return lambda features: (
            (2 * features @ (means * precisions).T - features**2 @ precisions.T - constants) / 2
        )

    @staticmethod
    def _fitted(models: list[Any], samples: Samples, prototypes: Prototypes) -> Iterator[Any]:
        counts, squares = np.maximum(samples.counts, 1)[:, None], np.zeros_like(samples.class_sums)
        for features, labels in samples.batches():
            squares += samples.by_class(features**2, labels)
        means = samples.class_sums / counts
        variances = np.maximum(squares / counts - means**2, 0)
        centre, typical = prototypes.vectors.mean(axis=0), max(variances.mean(), 1e-9)
        left, values, right = np.linalg.svd(prototypes.vectors - centre, full_matrices=False)

        def ridge(targets: Floats, penalty: float) -> Floats:
            """The last row is the intercept."""
            slopes = right.T * (values / (values**2 + penalty)) @ (left.T @ targets)
            return np.vstack([slopes, targets.mean(axis=0)])

        for model in models:
            logs = np.log(variances + model.floor * typical)
            model.centre_, model.means_ = centre, ridge(means, model.penalty)
            model.log_variances_ = ridge(logs, model.variance_penalty)
            yield model
