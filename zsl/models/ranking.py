"""Linear projections trained to rank an image's own class first: DeViSE, SJE, ALE and LatEm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zsl.arrays import Floats, unit_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Scorer
from zsl.models.descent import STARTING_SPREAD, Descent, Loss, Place, violations

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(kw_only=True)
class Devise(Descent):
    """Frome et al.: the sum of the triplet losses (thesis 1.49), stopped early.

    Projections are normalised in the loss, so the margin is a difference of cosines.
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "margin": [0.1, 0.2, 0.5],
        "steps": [25, 50, 100, 200, 400],
    }

    margin: float = 0.2

    def scorer(self, prototypes: Prototypes) -> Scorer:
        classifiers = prototypes.vectors @ self.weights_
        return lambda features: features @ classifiers.T

    def _loss(self, samples: Samples, prototypes: Prototypes, place: Place) -> Loss:
        from torch.nn.functional import normalize

        semantic = place(prototypes.vectors)

        def loss(features: "Tensor", labels: "Tensor", weights: "Tensor") -> "Tensor":
            scores = normalize(features @ weights.T) @ semantic.T
            return self.image_losses(violations(scores, labels, self.margin)).mean()

        return loss

    @staticmethod
    def image_losses(triplets: "Tensor") -> "Tensor":
        return triplets.sum(dim=1)


@dataclass(kw_only=True)
class Sje(Devise):
    """Akata et al.: only the worst violation counts (1.51)."""

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "margin": [0.02, 0.05, 0.1],
        "steps": [50, 100, 200, 400, 800],
    }

    @staticmethod
    def image_losses(triplets: "Tensor") -> "Tensor":
        return triplets.amax(dim=1)


@dataclass(kw_only=True)
class Ale(Devise):
    """Akata et al.: an image with many violations counts less for each (1.52 to 1.54)."""

    @staticmethod
    def image_losses(triplets: "Tensor") -> "Tensor":
        ranks = 1 + (triplets > 0).sum(dim=1).float()
        harmonic_numbers = (ranks + 1).digamma() + np.euler_gamma
        return harmonic_numbers / ranks * triplets.sum(dim=1)


@dataclass(kw_only=True)
class Latem(Descent):
    """Xian et al.: several projections, of which each image and class use their best."""

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "pieces": [2, 4],
        "margin": [0.1, 0.2],
        "steps": [50, 100, 200, 400],
    }

    pieces: int = 2
    margin: float = 0.2

    def scorer(self, prototypes: Prototypes) -> Scorer:
        return lambda features: np.max(
            [unit_rows(features @ each.T) @ prototypes.vectors.T for each in self.weights_], axis=0
        )

    def _start(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        shape = self.pieces, prototypes.vectors.shape[1], samples.dim
        return {"weights": rng.normal(0, STARTING_SPREAD, shape)}

    def _loss(self, samples: Samples, prototypes: Prototypes, place: Place) -> Loss:
        from torch.nn.functional import normalize

        semantic = place(prototypes.vectors)

        def loss(features: "Tensor", labels: "Tensor", weights: "Tensor") -> "Tensor":
            projected = (features @ weights.flatten(0, 1).T).unflatten(1, weights.shape[:2])
            scores = (normalize(projected, dim=2) @ semantic.T).amax(dim=1)
            return violations(scores, labels, self.margin).sum(dim=1).mean()

        return loss
