"""GMMM, the generative moment matching network of Li et al., as Bucher et al. use it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from zsl.models.generative import GenerativeNetworkModel
from zsl.models.network_model import Trainer

if TYPE_CHECKING:
    from torch import Tensor

    from zsl.models.networks import Network

UNITS = 512
NOISE_DIM = 64
CLASSES_PER_BATCH = 32
REAL_PER_CLASS = 16
GENERATED_PER_CLASS = 8
BANDWIDTHS = (0.25, 1.0, 4.0)  # times the number of dimensions
LEARNING_RATE = 1e-3


@dataclass(kw_only=True)
class Gmmm(GenerativeNetworkModel):
    """A network G(s, z) turns a prototype s and noise z into features like those of the class.

        minimise the mean over classes of MMD²(the class's features, G(s, z))

    MMD is the maximum mean discrepancy, which is 0 only if two distributions are the same.
    """

    def _train_networks(self, trainer: Trainer) -> Iterator["Network"]:
        generator = trainer.network(trainer.prototype_dim + NOISE_DIM, UNITS, trainer.feature_dim)
        optimiser = trainer.optimiser([generator], LEARNING_RATE)
        bandwidths = [share * trainer.feature_dim for share in BANDWIDTHS]
        while True:
            classes = trainer.draw_classes(CLASSES_PER_BATCH)[:, None]
            real = trainer.draw_images(np.repeat(classes, REAL_PER_CLASS, axis=1))
            prototypes = trainer.noisy(trainer.prototypes_of(classes))
            noise = trainer.noise(CLASSES_PER_BATCH, GENERATED_PER_CLASS, NOISE_DIM)
            generated = generator(prototypes.expand(-1, GENERATED_PER_CLASS, -1), noise)
            optimiser.step(squared_mmd(real, generated, bandwidths).mean())
            yield generator


def squared_mmd(real: "Tensor", generated: "Tensor", bandwidths: list[float]) -> "Tensor":
    """For each class, the unbiased estimate of the squared maximum mean discrepancy.

        mean k(x, x') + mean k(g, g') - 2·mean k(x, g),      k(a, b) = Σ exp(-‖a - b‖² / bandwidth)

    `real` holds the x and `generated` the g, both as (classes, examples, dimensions). No example
    is paired with itself, since in small batches that would reward generating too little variety.
    """

    def kernel(first: "Tensor", second: "Tensor") -> "Tensor":
        squares = first.square().sum(dim=2)[:, :, None] + second.square().sum(dim=2)[:, None, :]
        distances = squares - 2 * first @ second.mT
        return (-distances[..., None] / distances.new_tensor(bandwidths)).exp().sum(dim=3)

    def mean_within(examples: "Tensor") -> "Tensor":
        count = examples.shape[1]
        return 2 * kernel(examples, examples).triu(1).sum(dim=(1, 2)) / (count * (count - 1))

    return mean_within(real) + mean_within(generated) - 2 * kernel(real, generated).mean(dim=(1, 2))
