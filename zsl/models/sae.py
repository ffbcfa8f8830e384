"""SAE, the semantic autoencoder of Kodirov et al."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, ParamGrid, Scorer, powers_of_ten

MIN_DENOMINATOR = 1e-9


@dataclass(kw_only=True)
class Sae(Model):
    """A linear autoencoder of the features, with tied weights, whose code is the prototype.

        minimise ‖X - TW‖² + encoding·‖T - XWᵀ‖²      (thesis 1.41)

    X is (images, feature dim), T (images, prototype dim) holds the prototype of each image's
    class, and W is `weights_` (prototype dim, feature dim). Classes are compared by cosine: in
    the visual space if `decoded`, or else in the semantic one.
    """

    GRID: ClassVar[ParamGrid] = {
        "encoding": powers_of_ten(3, -2, per_decade=2),
        "decoded": [True, False],
    }

    encoding: float = 1.0
    decoded: bool = True

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        # W solves the Sylvester equation TᵀT·W + encoding·W·XᵀX = (1 + encoding)·TᵀX (1.42).
        # In the eigenbases of TᵀT and XᵀX, that is one division for each element.
        semantic = prototypes.vectors.astype(np.float64)
        semantic_gram = (semantic.T * samples.counts) @ semantic / len(samples)
        semantic_values, semantic_basis = np.linalg.eigh(semantic_gram)
        visual_values, visual_basis = samples.spectrum

        cross = semantic_basis.T @ semantic.T @ (samples.class_sums @ visual_basis) / len(samples)
        denominators = semantic_values[:, None] + self.encoding * visual_values
        solution = (1 + self.encoding) * cross / np.maximum(denominators, MIN_DENOMINATOR)
        self.weights_ = semantic_basis @ solution @ visual_basis.T
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        for fitted in self._candidates("encoding"):
            learned = fitted.fit(samples, prototypes).learned()
            for candidate in fitted._candidates("decoded"):
                yield candidate.with_learned(learned)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        weights = self.weights_.astype(np.float32)
        if self.decoded:
            decoded = normalise_rows(prototypes.vectors @ weights)
            return lambda features: features @ decoded.T
        directions = normalise_rows(prototypes.vectors)
        return lambda features: normalise_rows(features @ weights.T) @ directions.T
