"""Learned attention (thesis 3.8 to 3.10): a word's weight is a linear function of its vector."""

from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.recipes.ingredients import Definitions

EPOCHS = 50
STEP = 0.01  # of Adam, for word vectors whose values have a spread of 1
PENALTY = 1e-3


class ClassMeans(NamedTuple):
    """All that a ridge from prototypes to features needs to know of the images."""

    means: Floats
    counts: Integers  # 0 for a class that must not be learned from


def learn_attention(definitions: Definitions, images: ClassMeans) -> Floats:
    direction = np.zeros(definitions.vectors.shape[1])  # the plain average
    seen_words = definitions.vectors[images.counts[definitions.owners] > 0]
    if not len(seen_words):
        return direction
    step = STEP / np.sqrt(np.mean(np.square(seen_words)))
    momentum, squares = np.zeros_like(direction), np.zeros_like(direction)
    for epoch in range(1, EPOCHS + 1):
        _, slope = loss_and_slope(direction, definitions, images)
        momentum += 0.1 * (slope - momentum)
        squares += 0.001 * (slope**2 - squares)
        spread = np.sqrt(squares / (1 - 0.999**epoch)) + 1e-12
        direction -= step * momentum / (1 - 0.9**epoch) / spread
    return direction


def loss_and_slope(
    direction: Floats, definitions: Definitions, images: ClassMeans
) -> tuple[float, Floats]:
    """The ridge's loss at its closed-form solution, less the spread within classes.

    That solution minimises the loss, so its own change adds nothing to the slope.
    """
    vectors, owners = definitions.vectors, definitions.owners
    weights = definitions.weights(vectors @ direction)
    sums = definitions.weighted(weights).astype(np.float64)
    lengths = np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
    prototypes, shares = sums / lengths, (images.counts / images.counts.sum())[:, None]
    gram = prototypes.T @ (shares * prototypes) + PENALTY * np.eye(len(direction))
    ridge = np.linalg.solve(gram, (shares * prototypes).T) @ images.means
    errors = prototypes @ ridge - images.means
    loss = (shares * errors**2).sum() + PENALTY * (ridge**2).sum()

    by_prototype = 2 * (shares * errors) @ ridge.T
    along = (by_prototype * prototypes).sum(axis=1, keepdims=True)
    by_sum = (by_prototype - along * prototypes) / lengths
    # The softmax's other term vanishes, since `by_sum` is at a right angle to its sum.
    by_logit = weights * np.einsum("ij,ij->i", by_sum[owners], vectors)
    return float(loss), by_logit @ vectors
