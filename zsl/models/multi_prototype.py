"""The thesis's multi-prototype model (3.14 to 3.17): each of a class's words is a prototype."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import ParamGrid, Scorer
from zsl.models.descent import GradientDescentModel, Loss, Parameters, ToTensor, hinge_losses

if TYPE_CHECKING:
    from torch import Tensor

MARGIN = 0.1
IMAGES_AT_ONCE = 256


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
