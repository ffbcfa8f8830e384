"""ESZSL, the embarrassingly simple approach of Romera-Paredes and Torr."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, ParamGrid, Scorer, powers_of_ten


@dataclass(kw_only=True)
class Eszsl(Model):
    """A bilinear score sᵀWx between a prototype s and an image's features x, in closed form.

        minimise ‖XWᵀSᵀ - Y‖²/N + g‖SW‖² + l‖XWᵀ‖²/N + gl‖W‖²      (thesis 1.35)

    X is (N images, feature dim), S is (seen classes, prototype dim), Y is (N, seen classes) and
    W is `weights_` (prototype dim, feature dim). g is `visual_penalty` and l `semantic_penalty`.

    Y is 1 or 0, as in the code that the thesis ran; the 1 or -1 of its text loses 12 points on
    CUB's validation classes.
    """

    GRID: ClassVar[ParamGrid] = {
        "visual_penalty": powers_of_ten(-1, -6, per_decade=2),
        "semantic_penalty": powers_of_ten(3, -3, per_decade=2),
    }

    visual_penalty: float = 1e-3
    semantic_penalty: float = 1.0

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return self._fit_semantic(self._seen_classifiers(samples), prototypes)

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        """The first of the two regressions serves every `semantic_penalty`."""
        for outer in self._candidates("visual_penalty"):
            classifiers = outer._seen_classifiers(samples)
            for candidate in outer._candidates("semantic_penalty"):
                yield candidate._fit_semantic(classifiers, prototypes)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        classifiers = (prototypes.vectors @ self.weights_).astype(np.float32)
        return lambda features: features @ classifiers.T

    def _seen_classifiers(self, samples: Samples) -> Floats:
        """The ridge regression from X to Y, as (seen classes, feature dim)."""
        return samples.ridge_weights(samples.class_sums, self.visual_penalty)

    def _fit_semantic(self, classifiers: Floats, prototypes: Prototypes) -> Self:
        """Set W by a second ridge regression, from the prototypes to those classifiers."""
        semantic = prototypes.vectors.astype(np.float64)
        # The thesis prints this penalty times N (1.36), which does not minimise its loss.
        gram = semantic.T @ semantic + self.semantic_penalty * np.eye(semantic.shape[1])
        self.weights_ = np.linalg.solve(gram, semantic.T) @ classifiers
        return self
