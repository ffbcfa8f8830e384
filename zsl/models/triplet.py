"""The thesis's own model (section 2.4), and its form with several prototypes (3.14 to 3.17)."""

from collections.abc import Callable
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

MARGIN = 0.1
IMAGES_AT_ONCE = 256


@dataclass(kw_only=True)
class Triplet(GradientDescentModel):
    """DeViSE with a semantic margin, partial normalisation and relevance weights (2.20).

        score(x, s) = (Φs / ‖Φs‖)·Wx / (rho·(‖Wx‖ - 1) + 1)
        loss = relevance(x)·Σ over wrong classes of max(0, margin + wrong score - true score)
               + penalty·(mean |W| + mean |Φ|)

    x is an image's features and s a prototype. W is `weights_` (prototype dim, feature dim) and
    Φ is `semantic_` (prototype dim, prototype dim). If `projected`, Φ is learned (the thesis's
    θ + φ); otherwise it stays the identity (θ + I).

    Each pair of classes has its own margin: their mean is `margin`, and their deviation `spread`
    times that. An image's relevance falls from 1 to 0 with its distance from its class's centre.
    """

    REVISION: ClassVar[int] = 2
    GRID: ClassVar[ParamGrid] = {
        "projected": [False, True],
        "margin": [0.2, 0.35],
        "rho": [0.8, 1.0],
        "steps": [100, 200, 300, 400],
    }
    MIN_FOLDS: ClassVar[int] = 3  # as in the thesis
    VALIDATION_FOLDS: ClassVar[int] = 3
    AVERAGE_DECAY: ClassVar[float] = 0.98

    projected: bool = True
    margin: float = 0.5
    spread: float = 0.15
    rho: float = 1.0
    penalty: float = 0.01
    semantic_: Floats = field(init=False, repr=False, compare=False)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        directions = normalise_rows(prototypes.vectors @ self.semantic_.T)

        def scores(features: Floats) -> Floats:
            projected = features @ self.weights_.T
            lengths = np.linalg.norm(projected, axis=1, keepdims=True)
            divisors = np.maximum(self.rho * (lengths - 1) + 1, 1e-12)
            return (projected / divisors) @ directions.T

        return scores

    def _initial_parameters(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        parameters = super()._initial_parameters(samples, prototypes, rng)
        width = prototypes.vectors.shape[1]
        parameters["semantic"] = np.eye(width)
        if self.projected:  # a random start, as in the thesis's code, does better than the identity
            parameters["semantic"] = rng.uniform(-1, 1, (width, width)) / width**0.5
        return parameters

    def _loss(self, samples: Samples, prototypes: Prototypes, to_tensor: ToTensor) -> Loss:
        from torch.nn.functional import normalize
        from torch.special import ndtr as normal_cdf

        vectors = to_tensor(prototypes.vectors)
        margin_std = self.margin * self.spread
        margins = to_tensor(semantic_margins(prototypes.vectors, self.margin, margin_std))
        centres, distance_means, distance_stds = map(to_tensor, class_distances(samples))

        def loss(features: "Tensor", labels: "Tensor", parameters: Parameters) -> "Tensor":
            weights, semantic = parameters["weights"], parameters["semantic"]
            projected = features @ weights.T
            l1_norm = weights.abs().mean()
            divisors = self.rho * (projected.norm(dim=1, keepdim=True) - 1) + 1  # 2.11
            if self.projected:
                directions = normalize(vectors @ semantic.T)
                l1_norm = l1_norm + semantic.abs().mean()
            else:
                directions = normalize(vectors)
            scores = (projected / divisors.clamp(min=1e-12)) @ directions.T
            triplet_losses = hinge_losses(scores, labels, margins[labels]).sum(dim=1)

            distances = (features - centres[labels]).norm(dim=1)
            z_scores = (distances - distance_means[labels]) / distance_stds[labels]
            relevance = normal_cdf(-z_scores)  # 2.17
            return (relevance * triplet_losses).mean() + self.penalty * l1_norm

        return loss


@dataclass(kw_only=True)
class TripletTheta(Triplet):
    """`Triplet` in the variant θ + I only: the prototypes are used as they are."""

    GRID: ClassVar[ParamGrid] = Triplet.GRID | {"projected": [False]}

    projected: bool = False


@dataclass(kw_only=True)
class TripletThetaPhi(Triplet):
    """`Triplet` in the variant θ + φ only: the prototypes are projected too."""

    GRID: ClassVar[ParamGrid] = Triplet.GRID | {"projected": [True]}


def semantic_margins(vectors: Floats, mean: float, deviation: float) -> Floats:
    """Margins (classes, classes): Mahalanobis distances, with this mean and deviation (2.4-2.7)."""
    centred = vectors.astype(np.float64) - vectors.mean(axis=0)
    inner = centred @ np.linalg.solve(_ledoit_wolf_covariance(centred), centred.T)
    squared_distances = inner.diagonal() + inner.diagonal()[:, None] - 2 * inner
    distances = np.sqrt(np.maximum(squared_distances, 0))
    off_diagonal = distances[~np.eye(len(vectors), dtype=bool)]
    standardised = (distances - off_diagonal.mean()) / max(off_diagonal.std(), 1e-9)
    return np.maximum(standardised * deviation + mean, 0)


def _ledoit_wolf_covariance(centred: Floats) -> Floats:
    """The rows' covariance, shrunk towards a multiple of the identity as far as it is noisy."""
    count, dim = centred.shape
    covariance = centred.T @ centred / count
    target = np.eye(dim) * max(np.trace(covariance) / dim, 1e-12)
    squared_lengths = (centred**2).sum(axis=1)
    noise = ((squared_lengths**2).mean() - (covariance**2).sum()) / count
    distance_to_target = max(((covariance - target) ** 2).sum(), 1e-30)
    shrinkage = np.clip(noise / distance_to_target, 1e-6, 1)
    return covariance + shrinkage * (target - covariance)


def class_distances(samples: Samples) -> tuple[Floats, Floats, Floats]:
    """Each class's centre, and the mean and deviation of its images' distances to it (2.12-2.15).

    The shapes are (classes, feature dim), (classes,) and (classes,).
    """
    centres = samples.class_means
    by_batch = []
    for features, labels in samples.batches():
        by_batch.append(np.linalg.norm(features - centres[labels], axis=1))
    distances = np.concatenate(by_batch)

    def mean_by_class(values: Floats) -> Floats:
        sums = np.bincount(samples.labels, weights=values, minlength=samples.classes)
        return sums / np.maximum(samples.counts, 1)

    means = mean_by_class(distances)
    variances = mean_by_class((distances - means[samples.labels]) ** 2)
    # The floor gives the relevance 0.5 in classes of one or two images.
    return centres, means, np.maximum(np.sqrt(variances), 1e-3)


@dataclass(kw_only=True)
class MultiPrototype(GradientDescentModel):
    """A class scores the mean of its `top` best words; `top` is the thesis's P, Q and R.

        score(x, class) = the mean of the `top` largest vᵀWx over the class's word vectors v

    x is an image's features and W is `weights_` (prototype dim, feature dim), trained with a
    hinge loss. `normalised` scales each projection vᵀW to length 1 (3.17). `averaged` predicts
    from the mean of a class's words instead (3.16).
    """

    GRID: ClassVar[ParamGrid] = {
        "top": [1, 3],
        "normalised": [True, False],
        "steps": [25, 50, 100, 200],
        "averaged": [False, True],
    }
    SCORING_ONLY: ClassVar[tuple[str, ...]] = ("averaged",)

    top: int = 3
    normalised: bool = True
    averaged: bool = False

    def scorer(self, prototypes: Prototypes) -> Scorer:
        import torch

        words, word_rows = prototypes.words()
        if self.averaged:
            sums = [words[rows[rows >= 0]].sum(axis=0) for rows in word_rows]
            words = normalise_rows(np.stack(sums))
            word_rows = np.arange(len(word_rows))[:, None]
        projections: Floats = words @ self.weights_
        if self.normalised:
            projections = normalise_rows(projections)
        pool = _top_k_pooling(torch.from_numpy(word_rows), self.top)

        def scores(features: Floats) -> Floats:
            word_scores = torch.from_numpy(features @ projections.T)
            pooled = [pool(chunk.T.contiguous()) for chunk in word_scores.split(IMAGES_AT_ONCE)]
            return torch.cat(pooled).numpy()

        return scores

    def _loss(self, samples: Samples, prototypes: Prototypes, to_tensor: ToTensor) -> Loss:
        word_vectors, word_rows = prototypes.words()
        words = to_tensor(word_vectors)
        pool = _top_k_pooling(to_tensor(word_rows), self.top)

        def loss(features: "Tensor", labels: "Tensor", parameters: Parameters) -> "Tensor":
            weights = parameters["weights"]
            word_scores = words @ (weights @ features.T)
            if self.normalised:
                # ‖vᵀW‖² = vᵀ(WWᵀ)v, which is cheaper than projecting every word.
                squared_lengths = (words @ (weights @ weights.T) * words).sum(dim=1, keepdim=True)
                word_scores = word_scores * squared_lengths.clamp(min=1e-12).rsqrt()
            return hinge_losses(pool(word_scores), labels, MARGIN).sum(dim=1).mean()

        return loss


def _top_k_pooling(word_rows: "Tensor", top: int) -> Callable[["Tensor"], "Tensor"]:
    """A function from scores (words, images) to each class's top mean (images, classes).

    `word_rows` (classes, most words) lists each class's words, padded with -1.
    """
    import torch

    # Classes with equally many words form a group, so that no padding is searched.
    sizes = (word_rows >= 0).sum(dim=1).clamp(min=1)
    groups = [word_rows[sizes == size, :size].clamp(min=0) for size in sizes.unique().tolist()]
    original_order = sizes.argsort(stable=True).argsort()

    def pool(word_scores: "Tensor") -> "Tensor":
        means = []
        for group in groups:
            # The shape is (the group's classes, words of each, images).
            scores = word_scores.index_select(0, group.ravel()).unflatten(0, group.shape)
            if top < group.shape[1]:
                scores = scores.topk(top, dim=1, sorted=False).values
            means.append(scores.mean(dim=1))
        return torch.cat(means)[original_order].T

    return pool
