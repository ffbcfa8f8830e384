"""SSE, the semantic similarity embedding of Zhang and Saligrama, with its intersection function."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zsl.arrays import Floats, unit_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Scorer
from zsl.models.descent import Descent, Loss, Place, violations

if TYPE_CHECKING:
    from torch import Tensor

MIXTURE_STEPS = 200
MARGIN = 0.5


@dataclass(kw_only=True)
class Sse(Descent):
    """Classes and images both become mixtures of the seen classes, and are compared as such.

    A class's is the convex mixture that best rebuilds its prototype, evened by `smoothing`. An
    image's is its weighted intersection with a learned reference vector of each seen class.
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "steps": [25, 50, 100, 200],
        "smoothing": [0.01, 0.1, 1.0],
    }
    AFTER_FITTING: ClassVar[tuple[str, ...]] = ("smoothing",)
    LEARNING_RATE: ClassVar[float] = 1e-3
    MAX_BATCH: ClassVar[int] = 128  # the gradient takes batch x classes x dimensions

    smoothing: float = 0.1
    references_: Floats = field(init=False, repr=False, compare=False)
    seen_: Floats = field(init=False, repr=False, compare=False)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        import torch

        mixed = unit_rows(mixtures(prototypes.vectors, self.seen_, self.smoothing))
        learned = torch.from_numpy(self.references_), torch.from_numpy(self.weights_)

        def scores(features: Floats) -> Floats:
            overlaps = _intersections(torch.from_numpy(features), *learned).numpy()
            return unit_rows(overlaps - overlaps.mean(axis=1, keepdims=True)) @ mixed.T

        return scores

    def _start(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        means = samples.class_sums / np.maximum(samples.counts, 1)[:, None]
        # The loss does not read `seen`, so it stays as it is.
        return {"references": means, "weights": np.ones(samples.dim), "seen": prototypes.vectors}

    def _loss(self, samples: Samples, prototypes: Prototypes, place: Place) -> Loss:
        margins = place(
            MARGIN * np.sqrt(np.maximum(2 - 2 * prototypes.vectors @ prototypes.vectors.T, 0))
        )

        def loss(
            features: "Tensor", labels: "Tensor", references: "Tensor", weights: "Tensor", **_: Any
        ) -> "Tensor":
            scores = _intersections(features, references, weights)
            return violations(scores, labels, margins[labels]).sum(dim=1).mean()

        return loss


def _intersections(features: "Tensor", references: "Tensor", weights: "Tensor") -> "Tensor":
    """Σ weight·min(feature, reference), as min(a, b) = (a + b - |a - b|) / 2."""
    import torch

    first, second = features * weights.abs(), references * weights.abs()
    return (first.sum(dim=1)[:, None] + second.sum(dim=1) - torch.cdist(first, second, p=1)) / 2


def mixtures(targets: Floats, seen: Floats, smoothing: float) -> Floats:
    """For each target, the convex a that minimises ‖target - a·seen‖² + smoothing·‖a‖²."""
    centre = seen.mean(axis=0)  # it changes no solution, and speeds the descent
    seen, targets = seen - centre, targets - centre
    gram, pulls = seen @ seen.T + smoothing * np.eye(len(seen), dtype="f4"), targets @ seen.T
    rate = 1 / np.linalg.eigvalsh(gram)[-1]
    shares = ahead = np.full_like(pulls, 1 / len(seen))
    for step in range(MIXTURE_STEPS):
        earlier, shares = shares, _onto_simplex(ahead - rate * (ahead @ gram - pulls))
        ahead = shares + step / (step + 3) * (shares - earlier)
    return shares


def _onto_simplex(points: Floats) -> Floats:
    excesses = np.cumsum(-np.sort(-points, axis=1), axis=1) - 1
    levels = excesses / np.arange(1, points.shape[1] + 1, dtype=points.dtype)
    return np.maximum(points - levels.max(axis=1, keepdims=True), 0)
