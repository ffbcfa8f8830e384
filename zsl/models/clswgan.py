"""f-CLSWGAN, the feature generating network of Xian et al."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from zsl.models.generative import GenerativeNetworkModel
from zsl.models.network_model import Trainer

if TYPE_CHECKING:
    from torch import Tensor

    from zsl.models.networks import Network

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

    def _train_networks(self, trainer: Trainer) -> Iterator["Network"]:
        import torch

        feature_dim, prototype_dim = trainer.feature_dim, trainer.prototype_dim
        generator = trainer.network(prototype_dim + NOISE_DIM, GENERATOR_UNITS, feature_dim)
        critic = trainer.network(feature_dim + prototype_dim, CRITIC_UNITS, 1)
        optimiser = trainer.optimiser([generator], LEARNING_RATE)
        critic_optimiser = trainer.optimiser([critic], CRITIC_LEARNING_RATE)
        weights, biases = _seen_classifier(trainer)
        while True:
            for _ in range(CRITIC_STEPS):
                classes = trainer.draw_classes(BATCH)
                prototypes = trainer.noisy(trainer.prototypes_of(classes))
                with torch.no_grad():
                    generated = generator(prototypes, trainer.noise(BATCH, NOISE_DIM))
                shares = trainer.tensor(trainer.rng.random((BATCH, 1)))
                real = trainer.draw_images(classes)
                critic_optimiser.step(critic_loss(critic, real, generated, prototypes, shares))

            classes = trainer.draw_classes(BATCH)
            prototypes = trainer.noisy(trainer.prototypes_of(classes))
            generated = generator(prototypes, trainer.noise(BATCH, NOISE_DIM))
            critic_scores = critic(generated, prototypes)
            class_scores = generated @ weights.T + biases
            labels = trainer.tensor(classes)
            optimiser.step(generator_loss(critic_scores, class_scores, labels, self.classification))
            yield generator


def _seen_classifier(trainer: Trainer) -> tuple["Tensor", "Tensor"]:
    """The weights and the biases of P."""
    from zsl.models.networks import train_classifier

    weights, biases = train_classifier(
        model=trainer.name,
        examples=lambda classes: trainer.data.features[trainer.members.draw(classes, trainer.rng)],
        class_weights=np.ones(trainer.classes),
        dimensions=trainer.feature_dim,
        penalty=SEEN_PENALTY,
        device=trainer.device,
    )
    return trainer.tensor(weights), trainer.tensor(biases)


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
