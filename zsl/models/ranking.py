"""DeViSE, the visual-semantic embedding of Frome et al., on fixed features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Scorer
from zsl.models.descent import Descent, Loss, Place, violations

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(kw_only=True)
class Devise(Descent):
    """A linear projection trained with the triplet loss (thesis 1.49) and stopped early.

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
            return violations(scores, labels, self.margin).sum(dim=1).mean()

        return loss
