"""PSR, the model of Annadani and Biswas that preserves semantic relations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.devices import pick_device
from zsl.models.base import ParamGrid, Scorer
from zsl.models.network_model import FeatureSpace, NetworkModel, Trainer

if TYPE_CHECKING:
    from torch import Tensor

    from zsl.models.networks import Network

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

    def _train_networks(self, trainer: Trainer) -> Iterator["Network"]:
        from torch.nn.functional import mse_loss, normalize

        encoder = trainer.network(trainer.prototype_dim, UNITS, trainer.feature_dim)
        decoder = trainer.network(trainer.feature_dim, UNITS, trainer.prototype_dim)
        optimiser = trainer.optimiser([encoder, decoder], LEARNING_RATE)
        while True:
            classes, others = trainer.draw_classes(BATCH), trainer.draw_classes(CANDIDATES)
            prototypes = trainer.prototypes_of(classes)
            encoded = encoder(trainer.noisy(prototypes))
            directions = normalize(encoded)
            own_cosines = (directions * normalize(trainer.draw_images(classes))).sum(dim=1)
            dissimilar, similar = relation_losses(
                cosines=directions @ normalize(trainer.draw_images(others)).T,
                similarities=normalize(prototypes) @ normalize(trainer.prototypes_of(others)).T,
                is_other_class=trainer.tensor(classes[:, None] != others),
                threshold=self.threshold,
            )
            loss = (dissimilar - own_cosines + self.relations * similar).mean()
            optimiser.step(loss + self.reconstruction * mse_loss(decoder(encoded), prototypes))
            yield encoder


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
