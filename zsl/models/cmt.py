"""CMT, the cross-modal transfer of Socher et al."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import ParamGrid, Scorer
from zsl.models.ranking import INITIAL_STD, GradientDescentModel, Loss, ToTensor
from zsl.models.ridge import euclidean_scores
from zsl.models.stepped import Parameters

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(kw_only=True)
class Cmt(GradientDescentModel):
    """A network with one hidden layer predicts an image's prototype; the nearest class wins.

        minimise the mean of ‖W tanh(Hx) - s‖²      (thesis 1.43)

    x is an image's features and s its class's prototype. H is `hidden_` (units, feature dim) and
    W is `weights_` (prototype dim, units).
    """

    GRID: ClassVar[ParamGrid] = {
        "units": [128, 512],
        "steps": [100, 200, 400, 800],
    }
    LEARNING_RATE: ClassVar[float] = 2e-3

    units: int = 512
    hidden_: Floats = field(init=False, repr=False, compare=False)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        def scores(features: Floats) -> Floats:
            predicted = np.tanh(features @ self.hidden_.T) @ self.weights_.T
            return euclidean_scores(predicted, prototypes.vectors)

        return scores

    def _initial_parameters(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        return {
            "hidden": rng.normal(0, self.units**-0.5, (self.units, samples.dim)),
            "weights": rng.normal(0, INITIAL_STD, (prototypes.vectors.shape[1], self.units)),
        }

    def _loss(self, samples: Samples, prototypes: Prototypes, to_tensor: ToTensor) -> Loss:
        semantic = to_tensor(prototypes.vectors)

        def loss(features: "Tensor", labels: "Tensor", parameters: Parameters) -> "Tensor":
            hidden = (features @ parameters["hidden"].T).tanh()
            predicted = hidden @ parameters["weights"].T
            return (predicted - semantic[labels]).square().sum(dim=1).mean()

        return loss
