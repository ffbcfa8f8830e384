"""From the evidence for each class to a calibrated probability.

Logits have the shape (images, classes + 1). The last column stands for "none of these classes".
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zsl.arrays import Floats, Integers, normalise_rows
from zsl.from_names.head import Evidence, softmax

IMAGES_PER_BLOCK = 4096
NEIGHBOURS = 8
ROWS_OF_WEIGHTS = 21_841  # of the backbone that the weights were fitted for
COSINES_AT_ONCE = 1 << 24
BALANCING_STEPS = 15
RARE_CLASS = 0.2  # of the mean number of images; a class with fewer is raised little further


@dataclass(frozen=True)
class Weights:
    """The defaults are those that `python -m benchmarks.from_names_weights` fits."""

    own_offset: float = 11.45
    own: float = 1.29
    matched_offset: float = -4.69
    broader: float = 1.65
    predicted: float = 0.66
    similar: float = 1.03
    none: float = 1.27
    neighbours: float = 1.48
    neighbour_cosine: float = 0.22
    balance: float = 4.7
    sharpness: float = 1.18
    examples: float = 9.22
    example_cosine: float = 0.17


class Neighbours(NamedTuple):
    """For each image, its nearest other images and their cosines: (images, NEIGHBOURS)."""

    images: Integers
    cosines: Floats


def blocks(features: Floats) -> list[Floats]:
    """The images in blocks, so that what is computed for each one need not be held for all."""
    return np.split(features, range(IMAGES_PER_BLOCK, len(features), IMAGES_PER_BLOCK))


def class_logits(evidence: Evidence, weights: Weights) -> Floats:
    """Score each image on its own. A class wins by its own rows, or by what its name suggests."""
    # With fewer rows, each gets more probability by chance, so the same probability says less.
    own = evidence.own * (evidence.rows / ROWS_OF_WEIGHTS)
    by_own_rows = weights.own_offset + weights.own * np.log(own + 1e-20)
    by_own_rows = np.where(evidence.is_matched, by_own_rows, -np.inf)
    by_name = (
        weights.predicted * evidence.predicted
        + weights.similar * evidence.similar
        + weights.broader * np.sqrt(evidence.broader)
        # If an image showed a matched class, that class's own rows would be expected to say so.
        + np.where(evidence.is_matched, weights.matched_offset, 0)
    )
    none = np.full((len(by_name), 1), weights.none)
    return np.hstack([np.logaddexp(by_own_rows, by_name), none]).astype(np.float32)


def example_cosines(features: Floats, examples: Floats, labels: Integers, classes: int) -> Floats:
    """Each image's cosine with each class's mean example; NaN for a class that has none."""
    centre = (features.sum(axis=0) + examples.sum(axis=0)) / (len(features) + len(examples))
    sums = np.zeros((classes, examples.shape[1]), np.float32)
    np.add.at(sums, labels, normalise_rows(examples - centre))
    means = normalise_rows(sums).T
    cosines = np.concatenate([normalise_rows(block - centre) @ means for block in blocks(features)])
    cosines[:, np.bincount(labels, minlength=classes) == 0] = np.nan
    return cosines


def with_examples(logits: Floats, cosines: Floats, weights: Weights) -> Floats:
    """Raise a class for images that are like its labelled examples, and lower it for others."""
    change = np.nan_to_num(weights.examples * (cosines - weights.example_cosine))
    return logits + np.pad(change, [(0, 0), (0, 1)])


def find_neighbours(features: Floats) -> Neighbours:
    """By cosine, around the images' own mean, so that what all of them share does not count."""
    units = features - features.mean(axis=0)
    units /= np.maximum(np.sqrt(np.einsum("ij,ij->i", units, units)), 1e-12)[:, None]
    count = min(NEIGHBOURS, len(units) - 1)
    images = []
    cosines = []
    step = max(1, COSINES_AT_ONCE // len(units))
    for start in range(0, len(units), step):
        block = units[start : start + step] @ units.T
        np.fill_diagonal(block[:, start:], -np.inf)
        # A copy, since a slice would keep the whole block's indices in memory.
        nearest = np.argpartition(-block, count, axis=1)[:, :count].copy()
        images.append(nearest)
        cosines.append(np.take_along_axis(block, nearest, axis=1))
    return Neighbours(np.concatenate(images), np.concatenate(cosines))


def score_together(logits: Floats, neighbours: Neighbours, weights: Weights) -> Floats:
    """Improve each image's logits by what the other images of its folder show."""
    return weights.sharpness * _balanced(_smoothed(logits, neighbours, weights), weights)


def _smoothed(logits: Floats, neighbours: Neighbours, weights: Weights) -> Floats:
    """Average an image's logits with those of the images that look most like it."""
    shares = weights.neighbours * np.maximum(neighbours.cosines - weights.neighbour_cosine, 0)
    total = logits.copy()
    for rank in range(shares.shape[1]):
        total += shares[:, rank, None] * logits[neighbours.images[:, rank]]
    return total / (1 + shares.sum(axis=1, keepdims=True))


def _balanced(logits: Floats, weights: Weights) -> Floats:
    """Lower the classes that take more than their share of the images, and raise the others.

    That is right only if the folder shows most of the list. So the strength follows the share of
    the classes that are in use, and a folder of one class is left nearly as it is.
    """
    images = len(logits)
    classes = logits.shape[1] - 1
    counts = softmax(logits)[:, :-1].sum(axis=0) + 1e-12
    shares = counts / counts.sum()
    in_use = np.exp(-(shares * np.log(shares)).sum())  # the perplexity
    coverage = (in_use - 1) / max(classes - 1, 1)
    # With about one image for each class, an even spread is no longer to be expected.
    strength = weights.balance * coverage**2 * min(images / classes / 3, 1)
    mean_count = counts.mean()
    offsets = np.zeros(classes + 1, np.float32)
    for _ in range(BALANCING_STEPS):
        counts = softmax(logits + offsets)[:, :-1].sum(axis=0)
        excess = np.log((counts / mean_count + RARE_CLASS) / (1 + RARE_CLASS))
        # A damped step toward offsets = -strength · excess, since the counts follow the offsets.
        offsets[:-1] += (-strength * excess - offsets[:-1]) / (1 + strength)
    return logits + offsets
