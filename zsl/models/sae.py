"""SAE, the semantic autoencoder of Kodirov et al."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import unit_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, Scorer, powers_of_ten

NEGLIGIBLE = 1e-9


@dataclass(kw_only=True)
class Sae(Model):
    """Minimise ‖X - TW‖² + encoding·‖T - XWᵀ‖² (thesis 1.41).

    Classes are compared by cosine: in the visual space if `decoded`, or else in the semantic one.
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "encoding": powers_of_ten(3, -2, per_decade=2),
        "decoded": [True, False],
    }

    encoding: float = 1.0
    decoded: bool = True

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        # The Sylvester equation 1.42, which is diagonal in the two eigenbases.
        semantic, (visual_values, visual) = prototypes.vectors.astype(np.float64), samples.spectrum
        values, basis = np.linalg.eigh(semantic.T * samples.counts @ semantic / len(samples))
        cross = basis.T @ semantic.T @ (samples.class_sums @ visual) / len(samples)
        sums = np.maximum(values[:, None] + self.encoding * visual_values, NEGLIGIBLE)
        self.weights_ = basis @ ((1 + self.encoding) * cross / sums) @ visual.T
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        for fitted in self._candidates("encoding"):
            learned = fitted.fit(samples, prototypes).learned()
            yield from (each.with_learned(learned) for each in fitted._candidates("decoded"))

    def scorer(self, prototypes: Prototypes) -> Scorer:
        weights = self.weights_.astype(np.float32)
        if self.decoded:
            images = unit_rows(prototypes.vectors @ weights)
            return lambda features: features @ images.T
        return lambda features: unit_rows(features @ weights.T) @ unit_rows(prototypes.vectors).T
