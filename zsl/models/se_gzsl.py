"""SE-GZSL, the synthesised examples of Verma et al."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from zsl.models.generative import GenerativeNetworkModel
from zsl.models.network_model import Trainer

if TYPE_CHECKING:
    from torch import Tensor

    from zsl.models.networks import Network

DECODER_UNITS = 512
UNITS = 256  # of the encoder and of the regressor
CODE_DIM = 64
BATCH = 128
LEARNING_RATE = 1e-3
GENERATED_WEIGHT = 0.1


@dataclass(kw_only=True)
class SeGzsl(GenerativeNetworkModel):
    """A conditional variational autoencoder, with feedback from a regressor of prototypes.

    The regressor R, and then the encoder E with the decoder D, take turns to minimise

        R:      ‖R(x) - s‖²/2 + 0.1·‖R(g) - s‖²/2
        E, D:   ‖D(s, a draw from E(x)) - x‖²/2 + KL(E(x) ‖ N(0, I))      (thesis 1.75, 1.76)
                + feedback·(‖R(g) - s‖²/2 - log E(g)'s density at z)

    x is an image's features and s its class's prototype. g = D(s, z) for a code z from N(0, I).
    E gives a diagonal Gaussian. The feedback asks that g keeps both its prototype and its code.
    """

    feedback: float = 0.1

    def _train_networks(self, trainer: Trainer) -> Iterator["Network"]:
        feature_dim, prototype_dim = trainer.feature_dim, trainer.prototype_dim
        decoder = trainer.network(prototype_dim + CODE_DIM, DECODER_UNITS, feature_dim)
        encoder = trainer.network(feature_dim, UNITS, 2 * CODE_DIM)
        regressor = trainer.network(feature_dim, UNITS, prototype_dim)
        optimiser = trainer.optimiser([encoder, decoder], LEARNING_RATE)
        regressor_optimiser = trainer.optimiser([regressor], LEARNING_RATE)
        while True:
            classes = trainer.draw_classes(BATCH)
            real = trainer.draw_images(classes)
            prototypes = trainer.noisy(trainer.prototypes_of(classes))
            codes = trainer.noise(BATCH, CODE_DIM)
            generated = decoder(prototypes, codes)

            on_real = squared_error(regressor(real), prototypes)
            on_generated = squared_error(regressor(generated.detach()), prototypes)
            regressor_optimiser.step(on_real + GENERATED_WEIGHT * on_generated)

            means, log_variances = encoder(real).chunk(2, dim=1)
            drawn = means + (log_variances / 2).exp() * trainer.noise(BATCH, CODE_DIM)
            reconstruction = squared_error(decoder(prototypes, drawn), real)
            lost_prototype = squared_error(regressor(generated), prototypes)
            lost_code = negative_log_density(codes, *encoder(generated).chunk(2, dim=1))
            feedback = self.feedback * (lost_prototype + lost_code)
            optimiser.step(reconstruction + divergence(means, log_variances) + feedback)
            yield decoder


def squared_error(predicted: "Tensor", targets: "Tensor") -> "Tensor":
    """The mean of ‖predicted - target‖²/2: a Gaussian's negative log density, less a constant."""
    return (predicted - targets).square().sum(dim=1).mean() / 2


def divergence(means: "Tensor", log_variances: "Tensor") -> "Tensor":
    """The mean Kullback-Leibler divergence of diagonal Gaussians from N(0, I) (thesis 1.76)."""
    return (means.square() + log_variances.exp() - log_variances - 1).sum(dim=1).mean() / 2


def negative_log_density(points: "Tensor", means: "Tensor", log_variances: "Tensor") -> "Tensor":
    """The mean of -log N(point; mean, variances), less its constant."""
    squares = (points - means).square() * (-log_variances).exp()
    return (squares + log_variances).sum(dim=1).mean() / 2
