"""SE-GZSL, the synthesised examples of Verma et al."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from zsl.models.generative import GenerativeNetworkModel
from zsl.models.network_model import Trainer, TrainingSet

if TYPE_CHECKING:
    from torch import Tensor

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

    def _trainer(self, data: TrainingSet) -> Trainer:
        return _SeGzslTrainer(data, self)


class _SeGzslTrainer(Trainer):
    def __init__(self, data: TrainingSet, model: SeGzsl) -> None:
        from zsl.models.networks import Optimiser

        super().__init__(data, model)
        self._feedback = model.feedback
        self.kept = self.network(self.prototype_dim + CODE_DIM, DECODER_UNITS, self.feature_dim)
        self._encoder = self.network(self.feature_dim, UNITS, 2 * CODE_DIM)
        self._regressor = self.network(self.feature_dim, UNITS, self.prototype_dim)
        autoencoder = [self._encoder, self.kept]
        self._optimiser = Optimiser(self.name, autoencoder, LEARNING_RATE)
        self._regressor_optimiser = Optimiser(self.name, [self._regressor], LEARNING_RATE)

    def _update(self) -> None:
        classes = self.draw_classes(BATCH)
        real, prototypes = self.draw_images(classes), self.noisy(self.prototypes_of(classes))
        codes = self.noise(BATCH, CODE_DIM)
        generated = self.kept(prototypes, codes)

        on_real = squared_error(self._regressor(real), prototypes)
        on_generated = squared_error(self._regressor(generated.detach()), prototypes)
        self._regressor_optimiser.step(on_real + GENERATED_WEIGHT * on_generated)

        means, log_variances = self._encoder(real).chunk(2, dim=1)
        drawn = means + (log_variances / 2).exp() * self.noise(BATCH, CODE_DIM)
        reconstruction = squared_error(self.kept(prototypes, drawn), real)
        lost_prototype = squared_error(self._regressor(generated), prototypes)
        lost_code = negative_log_density(codes, *self._encoder(generated).chunk(2, dim=1))
        feedback = self._feedback * (lost_prototype + lost_code)
        self._optimiser.step(reconstruction + divergence(means, log_variances) + feedback)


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
