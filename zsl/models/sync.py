"""SynC, the synthesised classifiers of Changpinyo et al., in the form of the authors' code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, Scorer, nearness, powers_of_ten


@dataclass(kw_only=True)
class Sync(Model):
    """A class's classifier mixes those of phantom classes, by the nearness of their prototypes.

    The phantoms' prototypes are the seen classes' own; their classifiers are those that give back
    each seen class's one-against-the-rest classifier.
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "penalty": powers_of_ten(-1, -4),
        "scale": [2.0**exponent for exponent in range(-5, 6)],
    }

    penalty: float = 1e-3
    scale: float = 1.0

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return self._fit_phantoms(self._seen_classifiers(samples), prototypes)

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        for penalised in self._candidates("penalty"):
            classifiers = penalised._seen_classifiers(samples)
            for candidate in penalised._candidates("scale"):
                yield candidate._fit_phantoms(classifiers, prototypes)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        classifiers = (self._mixture(prototypes) @ self.phantom_classifiers_).astype(np.float32)
        return lambda features: features @ classifiers.T

    def _seen_classifiers(self, samples: Samples) -> Floats:
        from zsl.models.linear_classifier import fit_classifiers, squared_hinge_loss

        return fit_classifiers(samples, squared_hinge_loss, 0.5, self.penalty, self.device)

    def _fit_phantoms(self, classifiers: Floats, prototypes: Prototypes) -> Self:
        from scipy.linalg import lstsq

        self.phantoms_ = prototypes.vectors.astype(np.float64)
        lengths = (self.phantoms_**2).sum(axis=1, keepdims=True)
        squared_distances = lengths - 2 * nearness(self.phantoms_, self.phantoms_)
        apart = squared_distances[squared_distances > 1e-9]
        self.squared_unit_ = np.median(apart) if len(apart) else 1.0
        # Least squares, since classes with one prototype make the mixture singular.
        self.phantom_classifiers_ = lstsq(
            self._mixture(prototypes), classifiers, cond=1e-10, lapack_driver="gelsy"
        )[0]
        return self

    def _mixture(self, prototypes: Prototypes) -> Floats:
        from scipy.special import softmax

        near = 2 * nearness(prototypes.vectors, self.phantoms_)
        return softmax(self.scale * near / self.squared_unit_, axis=1)
