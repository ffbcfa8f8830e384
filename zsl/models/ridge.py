"""Ridge regression between the semantic and the visual space, in either direction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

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
        semantic = prototypes.vectors.astype(np.float64)
        gram = (semantic.T * samples.counts) @ semantic
        gram += self.penalty * len(samples) * np.eye(len(gram))
        self.weights_ = np.linalg.solve(gram, semantic.T) @ samples.class_sums
        return self

    def scorer(self, prototypes: Prototypes) -> Scorer:
        images = (prototypes.vectors @ self.weights_).astype(np.float32)
        return lambda features: nearness(features, images)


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
