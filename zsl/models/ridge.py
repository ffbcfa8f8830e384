"""Ridge regression between the semantic and the visual space, in either direction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, ParamGrid, Scorer, powers_of_ten
from zsl.models.linear_algebra import euclidean_scores, ridge_path


@dataclass(kw_only=True)
class RidgeSemanticToVisual(Model):
    """Predict a class's features from its prototype; the class with the nearest prediction wins.

        minimise ‖X - TW‖²/N + penalty·‖W‖²      (thesis 1.38)

    X is (N images, feature dim), T (N, prototype dim) holds the prototype of each image's class,
    and W is `weights_` (prototype dim, feature dim).
    """

    GRID: ClassVar[ParamGrid] = {"penalty": powers_of_ten(0, -6, per_decade=2)}
    VALIDATION_FOLDS: ClassVar[int] = 5  # fits are cheap, and one fold moves a score by a point

    penalty: float = 1e-3

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        self.weights_ = _weights_by_penalty(samples, prototypes)(self.penalty)
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        weights = _weights_by_penalty(samples, prototypes)
        for candidate in self._candidates("penalty"):
            yield candidate.with_learned({"weights_": weights(candidate.penalty)})

    def scorer(self, prototypes: Prototypes) -> Scorer:
        predicted = (prototypes.vectors @ self.weights_).astype(np.float32)
        return lambda features: euclidean_scores(features, predicted)


def _weights_by_penalty(samples: Samples, prototypes: Prototypes) -> Callable[[float], Floats]:
    """A function from a penalty to the weights, which share one SVD of the prototypes."""
    # A class's images share a prototype, so one row weighted by √count stands for all of them.
    row_weights = np.sqrt(np.maximum(samples.counts, 1e-30))[:, None]
    svd = np.linalg.svd(row_weights * prototypes.vectors, full_matrices=False)
    weights = ridge_path(svd, samples.class_sums / row_weights)
    return lambda penalty: weights(penalty * len(samples))


@dataclass(kw_only=True)
class RidgeVisualToSemantic(Model):
    """Predict a prototype from an image's features; the class with the nearest prototype wins.

        minimise ‖XWᵀ - T‖²/N + penalty·‖W‖²      (thesis 1.24)

    X is (N images, feature dim), T (N, prototype dim) holds the prototype of each image's class,
    and W is `weights_` (prototype dim, feature dim).
    """

    GRID: ClassVar[ParamGrid] = {"penalty": powers_of_ten(0, -6, per_decade=2)}

    penalty: float = 1e-3

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        cross_products = prototypes.vectors.T @ samples.class_sums  # TᵀX
        self.weights_ = samples.ridge_weights(cross_products, self.penalty)
        return self

    def scorer(self, prototypes: Prototypes) -> Scorer:
        weights = self.weights_.astype(np.float32)
        return lambda features: euclidean_scores(features @ weights.T, prototypes.vectors)
