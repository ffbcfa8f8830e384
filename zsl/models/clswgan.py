"""f-CLSWGAN, the feature generating network of Xian et al."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from zsl.models.generative import GenerativeNetworkModel
from zsl.models.network_model import Trainer, TrainingSet

if TYPE_CHECKING:
    from torch import Tensor

GENERATOR_UNITS = 512
CRITIC_UNITS = 256
NOISE_DIM = 64
BATCH = 128
CRITIC_STEPS = 2
GRADIENT_PENALTY = 10.0
LEARNING_RATE = 3e-4  # low, so that a critic of few steps keeps up
CRITIC_LEARNING_RATE = 2e-3
SEEN_PENALTY = 0.01

# From features and their classes' prototypes to one number for each row.
Critic = Callable[["Tensor", "Tensor"], "Tensor"]


@dataclass(kw_only=True)
class Clswgan(GenerativeNetworkModel):
    """A conditional Wasserstein GAN, whose features must also be easy to classify.

        the critic D minimises      D(g, s) - D(x, s) + 10·(‖∇D(m, s)‖ - 1)²
        the generator G minimises   -D(g, s) - classification·log P(the class of s | g)

    x is an image's features and s its class's prototype. g = G(s, z) for noise z, and m is a
    random point between x and g. P is a softmax classifier, trained first on the seen images.
    """

    classification: float = 0.1

    def _trainer(self, data: TrainingSet) -> Trainer:
        return _ClswganTrainer(data, self)


class _ClswganTrainer(Trainer):
    def __init__(self, data: TrainingSet, model: Clswgan) -> None:
        from zsl.models.networks import Optimiser, train_classifier

        super().__init__(data, model)
        self._classification = model.classification
        self.kept = self.network(self.prototype_dim + NOISE_DIM, GENERATOR_UNITS, self.feature_dim)
        self._critic = self.network(self.feature_dim + self.prototype_dim, CRITIC_UNITS, 1)
        self._optimiser = Optimiser(self.name, [self.kept], LEARNING_RATE)
        self._critic_optimiser = Optimiser(self.name, [self._critic], CRITIC_LEARNING_RATE)
        weights, biases = train_classifier(
            model=self.name,
            examples=lambda classes: data.features[self.members.draw(classes, self.rng)],
            class_weights=np.ones(self.classes),
            dimensions=self.feature_dim,
            penalty=SEEN_PENALTY,
            device=self.device,
        )
        self._weights, self._biases = self.tensor(weights), self.tensor(biases)

    def _update(self) -> None:
        import torch

        for _ in range(CRITIC_STEPS):
            classes = self.draw_classes(BATCH)
            prototypes = self.noisy(self.prototypes_of(classes))
            with torch.no_grad():
                generated = self.kept(prototypes, self.noise(BATCH, NOISE_DIM))
            shares = self.tensor(self.rng.random((BATCH, 1)))
            real = self.draw_images(classes)
            self._critic_optimiser.step(
                critic_loss(self._critic, real, generated, prototypes, shares)
            )

        classes = self.draw_classes(BATCH)
        prototypes = self.noisy(self.prototypes_of(classes))
        generated = self.kept(prototypes, self.noise(BATCH, NOISE_DIM))
        self._optimiser.step(
            generator_loss(
                critic_scores=self._critic(generated, prototypes),
                class_scores=generated @ self._weights.T + self._biases,
                labels=self.tensor(classes),
                classification=self._classification,
            )
        )


def critic_loss(
    critic: Critic, real: "Tensor", generated: "Tensor", prototypes: "Tensor", shares: "Tensor"
) -> "Tensor":
    """The critic's mean loss. Each m lies its row of `shares` of the way from x to g."""
    from torch.autograd import grad

    between = real.lerp(generated, shares).requires_grad_()
    (slopes,) = grad(critic(between, prototypes).sum(), between, create_graph=True)
    penalty = (slopes.norm(dim=1) - 1).square().mean()
    difference = critic(generated, prototypes).mean() - critic(real, prototypes).mean()
    return difference + GRADIENT_PENALTY * penalty


def generator_loss(
    critic_scores: "Tensor", class_scores: "Tensor", labels: "Tensor", classification: float
) -> "Tensor":
    """The generator's mean loss, from what the critic and the classifier make of its features."""
    from torch.nn.functional import cross_entropy

    return classification * cross_entropy(class_scores, labels) - critic_scores.mean()
