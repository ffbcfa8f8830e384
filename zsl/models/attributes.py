"""Direct and indirect attribute prediction, by Lampert et al."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.models.base import Model, Scorer, powers_of_ten

LEAST_CHANCE = 1e-4


@dataclass(kw_only=True)
class AttributeModel(Model):
    """A class has the attributes in which it exceeds the seen classes' mean.

    It scores the log of their predicted chances over their prior ones (thesis 1.15 and 1.16).
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {"penalty": powers_of_ten(-2, -6)}
    ATTRIBUTES_ONLY: ClassVar[bool] = True

    penalty: float = 1e-4

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        if (prototypes.vectors < 0).any():
            raise DatasetError(
                "dap and iap are for attributes, which are never negative; "
                "for word vectors, choose another model"
            )
        self.thresholds_ = prototypes.vectors.mean(axis=0)
        self.seen_ = (prototypes.vectors > self.thresholds_).astype(np.float32)
        self.classifiers_ = self._classifiers(samples)
        return self

    def scorer(self, prototypes: Prototypes) -> Scorer:
        present = (prototypes.vectors > self.thresholds_).astype(np.float32)

        def log_chances(chances: Floats) -> Floats:
            chances = np.clip(chances, LEAST_CHANCE, 1 - LEAST_CHANCE)
            return np.log(chances) @ present.T + np.log1p(-chances) @ (1 - present).T

        priors = log_chances(self.seen_.mean(axis=0))
        return lambda features: log_chances(self._chances(features @ self.classifiers_.T)) - priors

    @abstractmethod
    def _classifiers(self, samples: Samples) -> Floats: ...

    @abstractmethod
    def _chances(self, logits: Floats) -> Floats:
        """Of each attribute."""


@dataclass(kw_only=True)
class Dap(AttributeModel):
    """A logistic classifier for each attribute."""

    def _classifiers(self, samples: Samples) -> Floats:
        from zsl.models.linear_classifier import attribute_loss, fit_classifiers

        loss, rows = attribute_loss(self.seen_), self.seen_.shape[1]
        return fit_classifiers(samples, loss, 0.2, self.penalty, self.device, rows)

    def _chances(self, logits: Floats) -> Floats:
        return (1 + np.tanh(logits / 2)) / 2


@dataclass(kw_only=True)
class Iap(AttributeModel):
    """The seen classes vote for their attributes, by a softmax (1.19)."""

    def _classifiers(self, samples: Samples) -> Floats:
        from zsl.models.linear_classifier import fit_classifiers, softmax_loss

        curvature = 1 / samples.classes
        return fit_classifiers(samples, softmax_loss, curvature, self.penalty, self.device)

    def _chances(self, logits: Floats) -> Floats:
        from scipy.special import softmax

        return softmax(logits, axis=1) @ self.seen_
