"""ConSE, the convex combination of semantic embeddings of Norouzi et al."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats, unit_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, Scorer, powers_of_ten


@dataclass(kw_only=True)
class Conse(Model):
    """Mix the prototypes of an image's `top` likeliest seen classes, and compare by cosine."""

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "penalty": powers_of_ten(-3, -6),
        "top": [1, 2, 5, 10, 20, 50],
    }

    penalty: float = 1e-4
    top: int = 10

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        from zsl.models.linear_classifier import fit_classifiers, softmax_loss

        curvature = 1 / samples.classes
        self.classifiers_ = fit_classifiers(
            samples, softmax_loss, curvature, self.penalty, self.device
        )
        self.seen_ = prototypes.vectors
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        for penalised in self._candidates("penalty"):
            penalised.fit(samples, prototypes)
            for candidate in penalised._candidates("top"):
                yield candidate.with_learned(penalised.learned())

    def scorer(self, prototypes: Prototypes) -> Scorer:
        directions = unit_rows(prototypes.vectors)
        top = min(self.top, len(self.seen_))

        def scores(features: Floats) -> Floats:
            logits = features @ self.classifiers_.T
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            odds[odds < np.partition(odds, -top, axis=1)[:, [-top]]] = 0
            return unit_rows(odds @ self.seen_) @ directions.T

        return scores
