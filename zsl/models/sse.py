"""SSE, the semantic similarity embedding of Zhang and Saligrama, with its intersection function."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import ParamGrid, Scorer
from zsl.models.ranking import GradientDescentModel, Loss, ToTensor, hinge_losses
from zsl.models.stepped import Parameters

if TYPE_CHECKING:
    from torch import Tensor

MIXTURE_STEPS = 200


@dataclass(kw_only=True)
class Sse(GradientDescentModel):
    """Classes and images both become mixtures of the seen classes, and are compared by cosine.

        a class's mixture = the convex a that minimises ‖s - aS‖² + smoothing·‖a‖²
        an image's share of the seen class c = Σₖ |wₖ|·min(xₖ, R[c, k]), less the mean over c
        loss = Σ over wrong classes of max(0, 1 - s·s' + wrong score - true score)

    s is a prototype and x an image's features. S is `seen_` (seen classes, prototype dim). The
    learned R is `references_` (seen classes, feature dim), and w is `weights_` (feature dim,).
    In the loss, s' is the wrong class's prototype, and an image's shares keep their length.
    """

    REVISION: ClassVar[int] = 2
    GRID: ClassVar[ParamGrid] = {"smoothing": [1.0, 3.0, 10.0], "steps": [100, 200, 400]}
    AVERAGE_DECAY: ClassVar[float] = 0.97
    LEARNING_RATE: ClassVar[float] = 1e-3
    MAX_BATCH: ClassVar[int] = 128  # the gradient takes batch x classes x dimensions

    smoothing: float = 3.0
    references_: Floats = field(init=False, repr=False, compare=False)
    seen_: Floats = field(init=False, repr=False, compare=False)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        import torch

        class_mixtures = normalise_rows(mixtures(prototypes.vectors, self.seen_, self.smoothing))
        references = torch.from_numpy(self.references_)
        weights = torch.from_numpy(self.weights_)

        def scores(features: Floats) -> Floats:
            shares = _intersections(torch.from_numpy(features), references, weights).numpy()
            image_mixtures = normalise_rows(shares - shares.mean(axis=1, keepdims=True))
            return image_mixtures @ class_mixtures.T

        return scores

    def _initial_parameters(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        return {
            "references": samples.class_means,
            "weights": np.ones(samples.dim),
            "seen": prototypes.vectors,  # the loss does not read it, so it is stored unchanged
        }

    def _loss(self, samples: Samples, prototypes: Prototypes, to_tensor: ToTensor) -> Loss:
        vectors = prototypes.vectors
        margins = to_tensor(1 - vectors @ vectors.T)
        class_mixtures = to_tensor(normalise_rows(mixtures(vectors, vectors, self.smoothing)))

        def loss(features: "Tensor", labels: "Tensor", parameters: Parameters) -> "Tensor":
            shares = _intersections(features, parameters["references"], parameters["weights"])
            scores = (shares - shares.mean(dim=1, keepdim=True)) @ class_mixtures.T
            return hinge_losses(scores, labels, margins[labels]).sum(dim=1).mean()

        return loss


def _intersections(features: "Tensor", references: "Tensor", weights: "Tensor") -> "Tensor":
    """Σ |weight|·min(feature, reference) over the dimensions, as (images, seen classes)."""
    import torch

    weighted_features = features * weights.abs()
    weighted_references = references * weights.abs()
    # min(a, b) = (a + b - |a - b|) / 2, which lets `cdist` do the work.
    sums = weighted_features.sum(dim=1)[:, None] + weighted_references.sum(dim=1)
    return (sums - torch.cdist(weighted_features, weighted_references, p=1)) / 2


def mixtures(targets: Floats, seen: Floats, smoothing: float) -> Floats:
    """For each target, the convex a that minimises ‖target - a·seen‖² + smoothing·‖a‖².

    The result is (targets, seen classes), by projected gradient descent with Nesterov's momentum.
    """
    centre = seen.mean(axis=0)  # centring changes no solution, and speeds the descent
    seen = seen - centre
    targets = targets - centre
    gram = seen @ seen.T + smoothing * np.eye(len(seen), dtype=np.float32)
    cross_products = targets @ seen.T
    step_size = 1 / np.linalg.eigvalsh(gram)[-1]

    shares = np.full_like(cross_products, 1 / len(seen))
    lookahead = shares
    for step in range(MIXTURE_STEPS):
        previous = shares
        gradient = lookahead @ gram - cross_products
        shares = _project_onto_simplex(lookahead - step_size * gradient)
        momentum = step / (step + 3)
        lookahead = shares + momentum * (shares - previous)
    return shares


def _project_onto_simplex(points: Floats) -> Floats:
    """For each row, the nearest row that is not negative and sums to 1."""
    descending = -np.sort(-points, axis=1)
    excesses = np.cumsum(descending, axis=1) - 1
    thresholds = excesses / np.arange(1, points.shape[1] + 1, dtype=points.dtype)
    return np.maximum(points - thresholds.max(axis=1, keepdims=True), 0)
