"""ConSE, the convex combination of semantic embeddings of Norouzi et al."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, ParamGrid, Scorer, powers_of_ten


@dataclass(kw_only=True)
class Conse(Model):
    """Average the prototypes of an image's `top` likeliest seen classes, and compare by cosine.

        score(x, s) = cos(Σ over the top seen classes c of softmax(Wx)[c]·S[c], s)

    x is an image's features and s a class's prototype. W is `classifiers_` (seen classes,
    feature dim) and S is `seen_` (seen classes, prototype dim).
    """

    GRID: ClassVar[ParamGrid] = {
        "penalty": powers_of_ten(-3, -6),
        "top": [1, 2, 5, 10, 20, 50],
    }

    penalty: float = 1e-4
    top: int = 10

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        from zsl.models.linear_classifier import fit_softmax

        self.classifiers_ = fit_softmax(samples, self.penalty, self.device)
        self.seen_ = prototypes.vectors
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        """The classifiers of each `penalty` serve every `top`."""
        for fitted in self._candidates("penalty"):
            fitted.fit(samples, prototypes)
            for candidate in fitted._candidates("top"):
                yield candidate.with_learned(fitted.learned())

    def scorer(self, prototypes: Prototypes) -> Scorer:
        directions = normalise_rows(prototypes.vectors)
        top = min(self.top, len(self.seen_))

        def scores(features: Floats) -> Floats:
            logits = features @ self.classifiers_.T
            # A softmax without its denominator, which the cosine would cancel.
            weights = np.exp(logits - logits.max(axis=1, keepdims=True))
            smallest_kept = np.partition(weights, -top, axis=1)[:, [-top]]
            weights[weights < smallest_kept] = 0
            return normalise_rows(weights @ self.seen_) @ directions.T

        return scores
