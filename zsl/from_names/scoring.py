"""Scoring with no image-text model: from a backbone's evidence to calibrated logits.

Logits have the shape (images, classes + 1). The last column stands for "none of these classes".
"""

from dataclasses import dataclass

import numpy as np

from zsl.arrays import Floats
from zsl.from_names.head import Evidence

IMAGES_PER_BLOCK = 4096
ROWS_OF_WEIGHTS = 21_841  # of the backbone that the weights were fitted for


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
