"""Models that combine the seen classes: ConSE (Norouzi et al.) and SynC (Changpinyo et al.)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, ParamGrid, Scorer, powers_of_ten
from zsl.models.ridge import euclidean_scores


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
        from zsl.models.networks import fit_softmax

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


@dataclass(kw_only=True)
class Sync(Model):
    """A class's classifier mixes those of the paper's "phantom" classes, the nearest most.

        classifier(s) = Σᵣ softmax(-scale·‖s - bᵣ‖² / u)ᵣ·vᵣ      score(x, s) = classifier(s)·x

    s is a prototype and x an image's features. The bᵣ are `phantoms_` (seen classes, prototype
    dim), which are the seen prototypes, and u is `squared_unit_`, their median squared distance.
    The vᵣ are `phantom_classifiers_` (seen classes, feature dim), chosen so that the formula
    gives back each seen class's one-against-the-rest SVM.
    """

    GRID: ClassVar[ParamGrid] = {
        "penalty": powers_of_ten(-1, -4),
        "scale": [2.0**exponent for exponent in range(-5, 6)],
    }

    penalty: float = 1e-3
    scale: float = 1.0

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return self._fit_phantoms(self._seen_classifiers(samples), prototypes)

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        """The SVMs of each `penalty` serve every `scale`."""
        for outer in self._candidates("penalty"):
            classifiers = outer._seen_classifiers(samples)
            for candidate in outer._candidates("scale"):
                yield candidate._fit_phantoms(classifiers, prototypes)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        classifiers = (self._mixture(prototypes) @ self.phantom_classifiers_).astype(np.float32)
        return lambda features: features @ classifiers.T

    def _seen_classifiers(self, samples: Samples) -> Floats:
        from zsl.models.networks import fit_classifiers, squared_hinge_loss

        return fit_classifiers(
            samples, squared_hinge_loss, curvature=0.5, penalty=self.penalty, device=self.device
        )

    def _fit_phantoms(self, classifiers: Floats, prototypes: Prototypes) -> Self:
        from scipy.linalg import lstsq

        self.phantoms_ = prototypes.vectors.astype(np.float64)
        squared_lengths = (self.phantoms_**2).sum(axis=1, keepdims=True)
        squared_distances = squared_lengths - 2 * euclidean_scores(self.phantoms_, self.phantoms_)
        nonzero = squared_distances[squared_distances > 1e-9]
        self.squared_unit_ = np.median(nonzero) if len(nonzero) else 1.0
        # Least squares, since classes that share a prototype make the mixture singular.
        mixture = self._mixture(prototypes)
        solution = lstsq(mixture, classifiers, cond=1e-10, lapack_driver="gelsy")
        self.phantom_classifiers_ = solution[0]
        return self

    def _mixture(self, prototypes: Prototypes) -> Floats:
        """Each class's weights on the phantoms, as (classes, phantoms)."""
        from scipy.special import softmax

        similarities = 2 * euclidean_scores(prototypes.vectors, self.phantoms_)
        return softmax(self.scale * similarities / self.squared_unit_, axis=1)
