"""GFZSL, the generative framework of Verma and Rai, in its inductive and linear form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, ParamGrid, Scorer, powers_of_ten
from zsl.models.linear_algebra import ridge_path


@dataclass(kw_only=True)
class Gfzsl(Model):
    """A class is a diagonal Gaussian, whose mean and log variances are linear in its prototype.

        mean = [s - centre, 1]·M      log variances = [s - centre, 1]·V
        score(x, s) = the log density of the features x, up to a constant

    `centre_` (prototype dim,) is the mean seen prototype. M is `means_` and V `log_variances_`,
    both (prototype dim + 1, feature dim), fitted by ridge with `penalty` and `variance_penalty`.
    `floor` times the mean variance is added to each variance, since many features are always 0.
    """

    GRID: ClassVar[ParamGrid] = {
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
        return self._fit_regressions(_SeenClasses(samples, prototypes))

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        seen = _SeenClasses(samples, prototypes)
        for candidate in self._candidates(*self.GRID):
            yield candidate._fit_regressions(seen)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        inputs = np.column_stack([prototypes.vectors - self.centre_, np.ones(len(prototypes))])
        means = inputs @ self.means_
        log_variances = inputs @ self.log_variances_
        precisions = np.exp(-log_variances)
        constants = (means**2 * precisions + log_variances).sum(axis=1)

        def scores(features: Floats) -> Floats:
            # -(x - mean)²·precision, expanded so that each term is one matrix product.
            linear = 2 * features @ (means * precisions).T
            quadratic = features**2 @ precisions.T
            return (linear - quadratic - constants) / 2

        return scores

    def _fit_regressions(self, seen: "_SeenClasses") -> Self:
        log_variances = np.log(seen.variances + self.floor * seen.mean_variance)
        self.centre_ = seen.centre
        self.means_ = seen.regress(seen.means, self.penalty)
        self.log_variances_ = seen.regress(log_variances, self.variance_penalty)
        return self


class _SeenClasses:
    """The statistics of the seen classes, which no hyper-parameter changes."""

    def __init__(self, samples: Samples, prototypes: Prototypes) -> None:
        self.means = samples.class_means
        sums_of_squares = np.zeros_like(self.means)
        for features, labels in samples.batches():
            sums_of_squares += samples.sum_by_class(features**2, labels)
        counts = np.maximum(samples.counts, 1)[:, None]
        self.variances = np.maximum(sums_of_squares / counts - self.means**2, 0)
        self.mean_variance = max(self.variances.mean(), 1e-9)
        self.centre = prototypes.vectors.mean(axis=0)
        self._svd = np.linalg.svd(prototypes.vectors - self.centre, full_matrices=False)

    def regress(self, targets: Floats, penalty: float) -> Floats:
        """Ridge weights from the centred prototypes to `targets`; the last row is the intercept."""
        slopes = ridge_path(self._svd, targets)(penalty)
        return np.vstack([slopes, targets.mean(axis=0)])
