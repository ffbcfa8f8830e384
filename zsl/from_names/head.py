"""A backbone's last layer, and what its rows say about each image and each listed class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Floats, Integers, normalise_rows

IMAGES_AT_ONCE = 256
RIDGE_PENALTY = 1.0

CLASSES_AT_ONCE = 500
ROWS_FOR_SPREAD = 2000
MAX_SIMILARITY = 30  # in standard deviations; it only keeps the exponential finite


@dataclass(frozen=True)
class LastLayer:
    """A backbone's linear classifier."""

    weights: Floats  # (rows, feature dim)
    biases: Floats  # (rows,)

    def probabilities(self, features: Floats) -> Iterator[Floats]:
        """Each image's probability for each row, in batches of (images, rows)."""
        for start in range(0, len(features), IMAGES_AT_ONCE):
            logits = features[start : start + IMAGES_AT_ONCE] @ self.weights.T + self.biases
            yield softmax(logits)

    def probability_of(
        self, features: Floats, groups: Sequence[Integers], shares: Sequence[Floats] | None = None
    ) -> Floats:
        """Each image's summed probability over each group of rows: (images, groups).

        `shares` says how much of each row's probability its group gets; without it, all.
        """
        result = []
        for probabilities in self.probabilities(features):
            by_row = np.ascontiguousarray(probabilities.T)
            sums = np.zeros((len(groups), len(probabilities)), np.float32)
            for number, rows in enumerate(groups):
                share = shares[number] if shares else np.ones(len(rows), np.float32)
                sums[number] = share @ by_row[rows]
            result.append(sums.T)
        return np.concatenate(result)


@dataclass(frozen=True)
class Head(LastLayer):
    """The same, with the ridge regression from its classes' prototypes to its rows."""

    prototypes: Floats  # (rows, prototype dim), centred and at length 1; zeros if unknown
    centre: Floats  # (prototype dim,)
    regression: Floats  # (prototype dim, feature dim)

    @classmethod
    def fit(cls, weights: Floats, biases: Floats, prototypes: Floats) -> Self:
        """Learn to predict a row's direction from its class's prototype."""
        known = prototypes.any(axis=1)
        centre = normalise_rows(prototypes[known]).mean(axis=0)
        inputs = _centred(prototypes, centre)
        targets = normalise_rows(weights - weights.mean(axis=0))
        gram = inputs.T @ inputs + RIDGE_PENALTY * np.eye(inputs.shape[1], dtype=np.float32)
        return cls(weights, biases, inputs, centre, np.linalg.solve(gram, inputs.T @ targets))

    def centred(self, prototypes: Floats) -> Floats:
        """Other classes' prototypes, treated as the rows' own were."""
        return _centred(prototypes, self.centre)

    def predict_rows(self, prototypes: Floats) -> Floats:
        """The direction of the row that each class would have: (classes, feature dim)."""
        return normalise_rows(self.centred(prototypes) @ self.regression)


def softmax(logits: Floats) -> Floats:
    """Turn each row of logits into probabilities."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def _centred(prototypes: Floats, centre: Floats) -> Floats:
    centred = normalise_rows(normalise_rows(prototypes) - centre).astype(np.float32)
    centred[~prototypes.any(axis=1)] = 0
    return centred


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
