"""What a backbone's rows say about each image and each listed class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Floats, Integers, normalise_rows
from zsl.from_names.head import Head

CLASSES_AT_ONCE = 500
ROWS_FOR_SPREAD = 2000
MAX_SIMILARITY = 30  # in standard deviations; it only keeps the exponential finite


class ClassRows(NamedTuple):
    """The rows that stand for one class. A predicted class has none of its own."""

    own: Integers
    shares: Floats  # of each own row's probability
    broader: Integers  # those of a more general class, such as orchid for "moon orchid"


@dataclass(frozen=True)
class Evidence:
    """Each array has the shape (images, classes), except `is_matched`, which is (classes,)."""

    rows: int  # how many the backbone has
    is_matched: NDArray[np.bool_]
    own: Floats  # the probability of the class's own rows
    broader: Floats  # the probability of its broader class's rows
    predicted: Floats  # the logit of its predicted row, in standard deviations of all logits
    similar: Floats  # how much the image favours rows whose prototypes are like the class's


def gather_evidence(
    head: Head, features: Floats, rows: Sequence[ClassRows], prototypes: Floats
) -> Evidence:
    """Compare images' raw features with classes, given each class's rows and prototype."""
    groups = [each.own for each in rows] + [each.broader for each in rows]
    shares = [each.shares for each in rows]
    shares += [np.ones(len(each.broader), np.float32) for each in rows]
    own, broader = np.hsplit(head.probability_of(features, groups, shares), 2)
    return Evidence(
        rows=len(head.weights),
        is_matched=np.array([len(each.own) > 0 for each in rows]),
        own=own,
        broader=broader,
        predicted=_predicted_logits(head, features, prototypes),
        similar=_similarity(head, features, prototypes),
    )


def _predicted_logits(head: Head, features: Floats, prototypes: Floats) -> Floats:
    step = max(len(head.weights) // ROWS_FOR_SPREAD, 1)
    some_rows = normalise_rows(head.weights[::step] - head.weights.mean(axis=0))
    covariance = np.cov(some_rows, rowvar=False, dtype=np.float32)
    variances = ((features @ covariance) * features).sum(axis=1, keepdims=True)
    return features @ head.predict_rows(prototypes).T / np.sqrt(np.maximum(variances, 1e-12))


def _similarity(head: Head, features: Floats, prototypes: Floats) -> Floats:
    """log Σ_k p(k | image)·exp(z_kc), less the same for an image that favours no row.

    z_kc is the cosine between the prototypes of row k and class c, standardised over the rows.
    Like ConSE, it lets the rows vote, but a few close rows count for more than many distant ones.
    """
    blocks = []
    for start in range(0, len(prototypes), CLASSES_AT_ONCE):
        cosines = head.prototypes @ head.centred(prototypes[start : start + CLASSES_AT_ONCE]).T
        standardised = (cosines - cosines.mean(axis=0)) / np.maximum(cosines.std(axis=0), 1e-6)
        votes = np.exp(np.minimum(standardised, MAX_SIMILARITY))
        votes /= votes.mean(axis=0)
        blocks.append(np.concatenate([batch @ votes for batch in head.probabilities(features)]))
    return np.log(np.hstack(blocks))
