"""Direct and indirect attribute prediction, by Lampert et al."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.models.base import Model, ParamGrid, Scorer, powers_of_ten

MIN_PROBABILITY = 1e-4  # keeps the logarithms finite


@dataclass(kw_only=True)
class AttributeModel(Model):
    """Predict each attribute from the image, and pick the class whose attributes are likeliest.

        score(x, c) = Σₖ log p(aₖ = aₖᶜ | x) - log p(aₖ = aₖᶜ)      (thesis 1.15 and 1.16)

    Class c has attribute k (aₖᶜ = 1) if its prototype exceeds the seen classes' mean there.
    `thresholds_` (attributes,) holds those means, and `seen_` (seen classes, attributes) the seen
    classes' attributes as 0 or 1. Their mean is the prior p(aₖ = 1).
    """

    GRID: ClassVar[ParamGrid] = {"penalty": powers_of_ten(-2, -6)}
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
        self.classifiers_ = self._fit_classifiers(samples)
        return self

    def scorer(self, prototypes: Prototypes) -> Scorer:
        present = (prototypes.vectors > self.thresholds_).astype(np.float32)
        log_priors = _log_likelihoods(self.seen_.mean(axis=0), present)

        def scores(features: Floats) -> Floats:
            probabilities = self._attribute_probabilities(features @ self.classifiers_.T)
            return _log_likelihoods(probabilities, present) - log_priors

        return scores

    @abstractmethod
    def _fit_classifiers(self, samples: Samples) -> Floats:
        """Linear classifiers, one per row, from whose logits the attributes are predicted."""

    @abstractmethod
    def _attribute_probabilities(self, logits: Floats) -> Floats:
        """The probability of each attribute, as (images, attributes)."""


@dataclass(kw_only=True)
class Dap(AttributeModel):
    """Direct attribute prediction: a logistic classifier for each attribute.

        p(aₖ = 1 | x) = sigmoid(wₖ·x)

    The wₖ are the rows of `classifiers_` (attributes, feature dim).
    """

    def _fit_classifiers(self, samples: Samples) -> Floats:
        from zsl.models.networks import attribute_loss, fit_classifiers

        return fit_classifiers(
            samples,
            attribute_loss(self.seen_),
            curvature=0.2,
            penalty=self.penalty,
            device=self.device,
            outputs=self.seen_.shape[1],
        )

    def _attribute_probabilities(self, logits: Floats) -> Floats:
        return (1 + np.tanh(logits / 2)) / 2  # the sigmoid, in a form that cannot overflow


@dataclass(kw_only=True)
class Iap(AttributeModel):
    """Indirect attribute prediction: classify among seen classes, and average their attributes.

        p(aₖ = 1 | x) = Σ over seen classes c of softmax(Wx)[c]·aₖᶜ      (thesis 1.19)

    W is `classifiers_` (seen classes, feature dim).
    """

    def _fit_classifiers(self, samples: Samples) -> Floats:
        from zsl.models.networks import fit_softmax

        return fit_softmax(samples, self.penalty, self.device)

    def _attribute_probabilities(self, logits: Floats) -> Floats:
        from scipy.special import softmax

        return softmax(logits, axis=1) @ self.seen_


def _log_likelihoods(probabilities: Floats, present: Floats) -> Floats:
    """The log probability of each class's row of `present`, if attributes are independent."""
    clipped = np.clip(probabilities, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return np.log(clipped) @ present.T + np.log1p(-clipped) @ (1 - present).T
