"""A backbone's last layer, with a prototype for each of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from zsl.arrays import Floats, Integers, normalise_rows

IMAGES_AT_ONCE = 256
RIDGE_PENALTY = 1.0


@dataclass(frozen=True)
class Head:
    """A linear classifier, and the ridge regression from its classes' prototypes to its rows."""

    weights: Floats  # (rows, feature dim)
    biases: Floats  # (rows,)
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

    def probabilities(self, features: Floats, temperature: float = 1) -> Iterator[Floats]:
        """Each image's probability for each row, in batches of (images, rows)."""
        for start in range(0, len(features), IMAGES_AT_ONCE):
            logits = features[start : start + IMAGES_AT_ONCE] @ self.weights.T + self.biases
            yield softmax(logits / temperature)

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


def softmax(logits: Floats) -> Floats:
    """Turn each row of logits into probabilities."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def _centred(prototypes: Floats, centre: Floats) -> Floats:
    centred = normalise_rows(normalise_rows(prototypes) - centre).astype(np.float32)
    centred[~prototypes.any(axis=1)] = 0
    return centred
