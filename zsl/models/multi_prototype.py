"""The thesis's multi-prototype model (3.14 to 3.17): each of a class's words is a prototype."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zsl.arrays import Floats, unit_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Scorer
from zsl.models.descent import Descent, Loss, Place, violations

if TYPE_CHECKING:
    from torch import Tensor

MARGIN = 0.1
IMAGES_AT_ONCE = 256


@dataclass(kw_only=True)
class MultiPrototype(Descent):
    """A class scores the mean of its `top` best words; `top` is the thesis's P, Q and R.

    `normalised` scales each word's projection to length 1 (3.17). `averaged` predicts from the
    mean of a class's words instead (3.16).
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "top": [1, 3],
        "normalised": [True, False],
        "steps": [25, 50, 100, 200],
        "averaged": [False, True],
    }
    AFTER_FITTING: ClassVar[tuple[str, ...]] = ("averaged",)

    top: int = 3
    normalised: bool = True
    averaged: bool = False

    def scorer(self, prototypes: Prototypes) -> Scorer:
        import torch

        words, rows = prototypes.words()
        if self.averaged:
            words = unit_rows(np.stack([words[own[own >= 0]].sum(axis=0) for own in rows]))
            rows = np.arange(len(rows))[:, None]
        images = unit_rows(words @ self.weights_) if self.normalised else words @ self.weights_
        pool = _mean_of_best(torch.from_numpy(rows), self.top)

        def scores(features: Floats) -> Floats:
            by_word = torch.from_numpy(features @ images.T).split(IMAGES_AT_ONCE)
            return torch.cat([pool(part.T.contiguous()) for part in by_word]).numpy()

        return scores

    def _loss(self, samples: Samples, prototypes: Prototypes, place: Place) -> Loss:
        words, rows = map(place, prototypes.words())
        pool = _mean_of_best(rows, self.top)

        def loss(features: "Tensor", labels: "Tensor", weights: "Tensor") -> "Tensor":
            by_word = words @ (weights @ features.T)
            if self.normalised:  # the lengths of the projections, without making them
                squares = (words @ (weights @ weights.T) * words).sum(dim=1, keepdim=True)
                by_word = by_word * squares.clamp(min=1e-12).rsqrt()
            return violations(pool(by_word), labels, MARGIN).sum(dim=1).mean()

        return loss


def _mean_of_best(rows: "Tensor", top: int) -> Callable[["Tensor"], "Tensor"]:
    """From scores by word and image to scores by image and class."""
    import torch

    # Classes with equally many words go together, so that no padding is searched.
    sizes = (rows >= 0).sum(dim=1).clamp(min=1)
    groups = [rows[sizes == size, :size].clamp(min=0) for size in sizes.unique().tolist()]
    places = sizes.argsort(stable=True).argsort()

    def pool(by_word: "Tensor") -> "Tensor":
        means = []
        for group in groups:
            scores = by_word.index_select(0, group.ravel()).unflatten(0, group.shape)
            best = scores.topk(top, dim=1, sorted=False).values if top < group.shape[1] else scores
            means.append(best.mean(dim=1))
        return torch.cat(means)[places].T

    return pool
