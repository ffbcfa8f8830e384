"""PSR, the model of Annadani and Biswas that preserves semantic relations."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.devices import pick_device
from zsl.models.base import ParamGrid, Scorer
from zsl.models.network_model import FeatureSpace, NetworkModel, Trainer, TrainingSet

if TYPE_CHECKING:
    from torch import Tensor

UNITS = 512
BATCH = 128
CANDIDATES = 128  # the random images among which a step finds each j and k
LEARNING_RATE = 1e-3


@dataclass(kw_only=True)
class Psr(NetworkModel):
    """An encoder f maps prototypes to features, and keeps the classes' similarities as it does.

        minimise    -cos(f(s), x) + (threshold - δ(k))·cos(f(s), k)
                    + relations·(max(0, threshold - cos(f(s), j)) + max(0, cos(f(s), j) - δ(j)))
                    + reconstruction·‖g(f(s)) - s‖²
        score(x, s) = cos(f(s), x)

    s is a prototype, x an image of its class, and g a decoder. δ of an image is the cosine of its
    class's prototype with s. The image j is of a similar class, whose δ is at least `threshold`,
    and k of a dissimilar one. Each is the one with the highest loss among some random images.
    """

    GRID: ClassVar[ParamGrid] = {"steps": [200, 400, 800]}

    threshold: float = 0.0
    relations: float = 1.0
    reconstruction: float = 0.1

    def scorer(self, prototypes: Prototypes) -> Scorer:
        from zsl.models.networks import Network, as_tensor

        device = pick_device(self.device)
        space = FeatureSpace.of_model(self.learned())
        encoder = Network.of_model(self.learned(), device)
        encoded = encoder(as_tensor(space.prototypes(prototypes.vectors), device))
        directions = normalise_rows(encoded.numpy(force=True))
        biases = np.where(prototypes.known, 0, -np.inf).astype(np.float32)

        def scores(features: Floats) -> Floats:
            return normalise_rows(space.features(features)) @ directions.T + biases

        return scores

    def _trainer(self, data: TrainingSet) -> Trainer:
        return _PsrTrainer(data, self)


class _PsrTrainer(Trainer):
    def __init__(self, data: TrainingSet, model: Psr) -> None:
        from zsl.models.networks import Optimiser

        super().__init__(data, model)
        self._model = model
        self.kept = self.network(self.prototype_dim, UNITS, self.feature_dim)
        self._decoder = self.network(self.feature_dim, UNITS, self.prototype_dim)
        networks = [self.kept, self._decoder]
        self._optimiser = Optimiser(self.name, networks, LEARNING_RATE)

    def _update(self) -> None:
        from torch.nn.functional import mse_loss, normalize

        classes, others = self.draw_classes(BATCH), self.draw_classes(CANDIDATES)
        prototypes = self.prototypes_of(classes)
        encoded = self.kept(self.noisy(prototypes))
        directions = normalize(encoded)
        own_cosines = (directions * normalize(self.draw_images(classes))).sum(dim=1)
        dissimilar, similar = relation_losses(
            cosines=directions @ normalize(self.draw_images(others)).T,
            similarities=normalize(prototypes) @ normalize(self.prototypes_of(others)).T,
            is_other_class=self.tensor(classes[:, None] != others),
            threshold=self._model.threshold,
        )
        loss = (dissimilar - own_cosines + self._model.relations * similar).mean()
        reconstruction = mse_loss(self._decoder(encoded), prototypes)
        self._optimiser.step(loss + self._model.reconstruction * reconstruction)


def relation_losses(
    cosines: "Tensor", similarities: "Tensor", is_other_class: "Tensor", threshold: float
) -> tuple["Tensor", "Tensor"]:
    """For each prototype, the highest loss of an image k, and that of an image j; 0 for none.

    `cosines` holds cos(f(s), image) and `similarities` δ. All three are (prototypes, images).
    """
    is_dissimilar = is_other_class & (similarities < threshold)
    is_similar = is_other_class & (similarities >= threshold)
    dissimilar = (threshold - similarities) * cosines
    similar = (threshold - cosines).relu() + (cosines - similarities).relu()
    return _highest(dissimilar, is_dissimilar), _highest(similar, is_similar)


def _highest(losses: "Tensor", is_candidate: "Tensor") -> "Tensor":
    highest = losses.masked_fill(~is_candidate, -np.inf).max(dim=1).values
    return highest.where(is_candidate.any(dim=1), 0)
