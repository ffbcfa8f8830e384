"""CMT, the cross-modal transfer of Socher et al."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Scorer, nearness
from zsl.models.descent import STARTING_SPREAD, Descent, Loss, Place

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(kw_only=True)
class Cmt(Descent):
    """One hidden layer of tanh predicts the prototype (thesis 1.43); the nearest class wins."""

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "units": [128, 512],
        "steps": [100, 200, 400, 800],
    }
    LEARNING_RATE: ClassVar[float] = 2e-3

    units: int = 512
    hidden_: Floats = field(init=False, repr=False, compare=False)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        return lambda features: nearness(
            np.tanh(features @ self.hidden_.T) @ self.weights_.T, prototypes.vectors
        )

    def _start(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        return {
            "hidden": rng.normal(0, self.units**-0.5, (self.units, samples.dim)),
            "weights": rng.normal(0, STARTING_SPREAD, (prototypes.vectors.shape[1], self.units)),
        }

    def _loss(self, samples: Samples, prototypes: Prototypes, place: Place) -> Loss:
        semantic = place(prototypes.vectors)

        def loss(
            features: "Tensor", labels: "Tensor", hidden: "Tensor", weights: "Tensor"
        ) -> "Tensor":
            predicted = (features @ hidden.T).tanh() @ weights.T
            return (predicted - semantic[labels]).square().sum(dim=1).mean()

        return loss
