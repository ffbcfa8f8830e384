"""How much each word of a definition counts: by visualness (thesis 3.5) or by attention (3.8)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.recipes.class_vectors import Definitions

MAX_IMAGES = 100  # per word
MIN_IMAGES = 5  # a word with fewer gets no score

EPOCHS = 50
LEARNING_RATE = 0.01  # Adam's, for word vectors whose values have a root mean square of 1
PENALTY = 1e-3  # the ridge regression's L2 penalty


def visualness_of(features: Floats) -> float:
    """Minus the mean distance of a word's images from their centre."""
    return -float(np.linalg.norm(features - features.mean(axis=0), axis=1).mean())


@dataclass(frozen=True)
class Visualness:
    """The visualness scores of the words that were measured."""

    measured: Mapping[str, float]

    @cached_property
    def neutral(self) -> float:
        """The score given to a word that was not measured: the median of the others."""
        return median(self.measured.values()) if self.measured else 0.0

    def of(self, words: Iterable[str]) -> Floats:
        """Each word's score, measured or neutral."""
        return np.array([self.measured.get(word, self.neutral) for word in words])


class ClassMeans(NamedTuple):
    """All that a ridge regression from prototypes to features needs to know of the images."""

    means: Floats  # (classes, features)
    counts: (
        Integers  # (classes,): the number of images; 0 for a class that must not be learned from
    )


def learn_attention(definitions: Definitions, images: ClassMeans) -> Floats:
    """Fit, with Adam, the vector whose dot product with a word's vector is that word's logit."""
    attention = np.zeros(definitions.vectors.shape[1])  # zeros give the plain average
    seen_words = definitions.vectors[images.counts[definitions.class_of_word] > 0]
    if len(seen_words) == 0:
        return attention
    rate = LEARNING_RATE / np.sqrt(np.mean(np.square(seen_words)))
    first_moment = np.zeros_like(attention)
    second_moment = np.zeros_like(attention)
    for epoch in range(1, EPOCHS + 1):
        _, gradient = loss_and_gradient(attention, definitions, images)
        # Adam's usual decay rates, 0.9 and 0.999, with its bias correction.
        first_moment += 0.1 * (gradient - first_moment)
        second_moment += 0.001 * (gradient**2 - second_moment)
        scale = np.sqrt(second_moment / (1 - 0.999**epoch)) + 1e-12
        attention -= rate * first_moment / (1 - 0.9**epoch) / scale
    return attention


def loss_and_gradient(
    attention: Floats, definitions: Definitions, images: ClassMeans
) -> tuple[float, Floats]:
    """Return the loss of a ridge regression from prototypes to features, and its gradient.

        prototype[c] = normalise(Σ softmax(vectors · attention) · vectors), over c's definition
        loss = Σ share[c] · |prototype[c] W - means[c]|² + PENALTY · |W|²

    share[c] is the class's share of the images, whose variance within the class is a constant and
    left out. W is the closed-form solution; it minimises the loss, so its own change adds nothing
    to the gradient. `attention` and the gradient have shape (dim,).
    """
    vectors = definitions.vectors
    weights = definitions.softmax(vectors @ attention)
    sums = definitions.weighted_sums(weights).astype(np.float64)
    lengths = np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
    prototypes = sums / lengths
    shares = (images.counts / images.counts.sum())[:, None]
    gram = prototypes.T @ (shares * prototypes) + PENALTY * np.eye(len(attention))
    ridge = np.linalg.solve(gram, (shares * prototypes).T) @ images.means
    errors = prototypes @ ridge - images.means
    loss = (shares * errors**2).sum() + PENALTY * (ridge**2).sum()

    # Back-propagate through the ridge, the normalisation and the softmax.
    grad_prototypes = 2 * (shares * errors) @ ridge.T
    radial = (grad_prototypes * prototypes).sum(axis=1, keepdims=True)
    grad_sums = (grad_prototypes - radial * prototypes) / lengths
    # The softmax's other term vanishes, since `grad_sums` is orthogonal to `sums`.
    grad_logits = weights * np.einsum("ij,ij->i", grad_sums[definitions.class_of_word], vectors)
    return float(loss), grad_logits @ vectors
