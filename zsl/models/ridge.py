"""Ridge regression between the semantic and the visual space, in either direction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, Scorer, nearness, powers_of_ten


@dataclass(kw_only=True)
class RidgeSemanticToVisual(Model):
    """Minimise ‖X - TW‖²/N + penalty·‖W‖² (thesis 1.38), then pick the nearest class image."""

    GRID: ClassVar[dict[str, Sequence[Any]]] = {"penalty": powers_of_ten(0, -6, per_decade=2)}
    VALIDATION_FOLDS: ClassVar[int] = 5  # fits are cheap, and one fold moves a score by a point

    penalty: float = 1e-3

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        self.weights_ = _ridge_path(samples, prototypes)(self.penalty)
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        weights = _ridge_path(samples, prototypes)
        for candidate in self._candidates("penalty"):
            yield candidate.with_learned({"weights_": weights(candidate.penalty)})

    def scorer(self, prototypes: Prototypes) -> Scorer:
        images = (prototypes.vectors @ self.weights_).astype(np.float32)
        return lambda features: nearness(features, images)


def _ridge_path(samples: Samples, prototypes: Prototypes) -> Callable[[float], Floats]:
    """The weights for any penalty, from one decomposition of the prototypes."""
    roots = np.sqrt(np.maximum(samples.counts, 1e-30))[:, None]
    left, values, right = np.linalg.svd(roots * prototypes.vectors, full_matrices=False)
    targets = left.T @ (samples.class_sums / roots)
    return lambda penalty: right.T * (values / (values**2 + penalty * len(samples))) @ targets


@dataclass(kw_only=True)
class RidgeVisualToSemantic(Model):
    """Minimise ‖XWᵀ - T‖²/N + penalty·‖W‖² (thesis 1.24), then pick the nearest prototype."""

    GRID: ClassVar[dict[str, Sequence[Any]]] = {"penalty": powers_of_ten(0, -6, per_decade=2)}

    penalty: float = 1e-3

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        self.weights_ = samples.regress(prototypes.vectors.T @ samples.class_sums, self.penalty)
        return self

    def scorer(self, prototypes: Prototypes) -> Scorer:
        weights = self.weights_.astype(np.float32)
        return lambda features: nearness(features @ weights.T, prototypes.vectors)
