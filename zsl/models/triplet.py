"""The thesis's own model (section 2.4)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zsl.arrays import Floats, unit_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Scorer
from zsl.models.descent import Descent, Loss, Place, violations

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(kw_only=True)
class Triplet(Descent):
    """DeViSE with a semantic margin, partial normalisation and relevance weights (2.20).

    Margins have the mean `margin`, and `spread` times that as their deviation. `projected` is the
    variant θ + φ, which also projects the prototypes; the other is θ + I.
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "projected": [False, True],
        "margin": [0.2, 0.35],
        "rho": [0.8, 1.0],
        "steps": [100, 200, 300, 400],
    }
    MIN_FOLDS: ClassVar[int] = 3  # as in the thesis
    VALIDATION_FOLDS: ClassVar[int] = 3
    AVERAGING: ClassVar[float] = 0.98

    projected: bool = True
    margin: float = 0.5
    spread: float = 0.3
    rho: float = 1.0
    penalty: float = 0.01
    semantic_: Floats = field(init=False, repr=False, compare=False)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        directions = unit_rows(prototypes.vectors @ self.semantic_.T)

        def scores(features: Floats) -> Floats:
            projected = features @ self.weights_.T
            lengths = np.linalg.norm(projected, axis=1, keepdims=True)
            return projected / np.maximum(self.rho * (lengths - 1) + 1, 1e-12) @ directions.T

        return scores

    def _start(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        semantic = np.eye(prototypes.vectors.shape[1])
        return super()._start(samples, prototypes, rng) | {"semantic": semantic}

    def _loss(self, samples: Samples, prototypes: Prototypes, place: Place) -> Loss:
        from torch.nn.functional import normalize
        from torch.special import ndtr

        classes = place(prototypes.vectors)
        margins = place(
            semantic_margins(prototypes.vectors, self.margin, self.margin * self.spread)
        )
        centres, typical, deviations = map(place, class_distances(samples))

        def loss(
            features: "Tensor", labels: "Tensor", weights: "Tensor", semantic: "Tensor"
        ) -> "Tensor":
            projected, size = features @ weights.T, weights.abs().mean()
            lengths = self.rho * (projected.norm(dim=1, keepdim=True) - 1) + 1  # 2.11
            directions = normalize(classes @ semantic.T if self.projected else classes)
            scores = projected / lengths.clamp(min=1e-12) @ directions.T
            distances = (features - centres[labels]).norm(dim=1)
            relevance = ndtr((typical[labels] - distances) / deviations[labels])  # 2.17
            triplets = violations(scores, labels, margins[labels]).sum(dim=1)
            size = size + semantic.abs().mean() if self.projected else size
            return (relevance * triplets).mean() + self.penalty * size

        return loss


@dataclass(kw_only=True)
class TripletTheta(Triplet):
    GRID: ClassVar[dict[str, Sequence[Any]]] = Triplet.GRID | {"projected": [False]}

    projected: bool = False


@dataclass(kw_only=True)
class TripletThetaPhi(Triplet):
    GRID: ClassVar[dict[str, Sequence[Any]]] = Triplet.GRID | {"projected": [True]}


def semantic_margins(vectors: Floats, mean: float, deviation: float) -> Floats:
    """Mahalanobis distances, with Ledoit and Wolf's covariance, rescaled (2.4 to 2.7)."""
    centred = vectors.astype(np.float64) - vectors.mean(axis=0)
    count, dim = centred.shape
    covariance = centred.T @ centred / count
    sphere = np.eye(dim) * max(np.trace(covariance) / dim, 1e-12)
    noise = (((centred**2).sum(axis=1) ** 2).mean() - (covariance**2).sum()) / count
    shrinkage = np.clip(noise / max(((covariance - sphere) ** 2).sum(), 1e-30), 1e-6, 1)
    inner = centred @ np.linalg.solve(covariance + shrinkage * (sphere - covariance), centred.T)
    distances = np.sqrt(np.maximum(inner.diagonal() + inner.diagonal()[:, None] - 2 * inner, 0))
    apart = distances[~np.eye(count, dtype=bool)]
    return np.maximum((distances - apart.mean()) / max(apart.std(), 1e-9) * deviation + mean, 0)


def class_distances(samples: Samples) -> tuple[Floats, Floats, Floats]:
    """Each class's centre, and the mean and deviation of its distances to it (2.12 to 2.15)."""
    counts = np.maximum(samples.counts, 1)
    centres = samples.class_sums / counts[:, None]
    distances = np.concatenate(
        [np.linalg.norm(features - centres[own], axis=1) for features, own in samples.batches()]
    )
    means = np.bincount(samples.labels, distances, samples.classes) / counts
    squares = np.bincount(samples.labels, (distances - means[samples.labels]) ** 2, samples.classes)
    # The floor gives the weight 0.5 in classes of one or two images.
    return centres, means, np.maximum(np.sqrt(squares / counts), 1e-3)
