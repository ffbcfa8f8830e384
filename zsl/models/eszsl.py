"""ESZSL, the embarrassingly simple approach of Romera-Paredes and Torr."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, Scorer, powers_of_ten


@dataclass(kw_only=True)
class Eszsl(Model):
    """Minimise ‖XWᵀSᵀ - Y‖²/N + g‖SW‖² + l‖XWᵀ‖²/N + gl‖W‖² (thesis 1.35).

    g is `visual_penalty` and l is `semantic_penalty`. Y is 1 or 0, as in the code that the thesis
    ran; the 1 or -1 of its text loses 12 points on CUB's validation classes.
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "visual_penalty": powers_of_ten(-1, -6, per_decade=2),
        "semantic_penalty": powers_of_ten(3, -3, per_decade=2),
    }

    visual_penalty: float = 1e-3
    semantic_penalty: float = 1.0

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return self._fit_semantic(self._seen_classifiers(samples), prototypes)

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        for visual in self._candidates("visual_penalty"):
            classifiers = visual._seen_classifiers(samples)
            for candidate in visual._candidates("semantic_penalty"):
                yield candidate._fit_semantic(classifiers, prototypes)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        classifiers = (prototypes.vectors @ self.weights_).astype(np.float32)
        return lambda features: features @ classifiers.T

    def _seen_classifiers(self, samples: Samples) -> Floats:
        return samples.regress(samples.class_sums, self.visual_penalty)

    def _fit_semantic(self, classifiers: Floats, prototypes: Prototypes) -> Self:
        semantic = prototypes.vectors.astype(np.float64)
        # The thesis prints this penalty times N (1.36), which does not minimise its loss.
        gram = semantic.T @ semantic + self.semantic_penalty * np.eye(semantic.shape[1])
        self.weights_ = np.linalg.solve(gram, semantic.T) @ classifiers
        return self
