"""Bias-free linear classifiers for seen classes or attributes, which several models build on."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from zsl.arrays import Floats
from zsl.datasets.samples import Samples
from zsl.devices import pick_device

ITERATIONS = 25
HISTORY = 5

# From a batch's scores and labels to its summed loss.
Loss = Callable[[Tensor, Tensor], Tensor]


def softmax_loss(scores: Tensor, labels: Tensor) -> Tensor:
    return torch.nn.functional.cross_entropy(scores, labels, reduction="sum")


def squared_hinge_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Each class against the rest."""
    signs = torch.ones_like(scores).scatter_(1, labels[:, None], -1)
    return torch.relu(1 + signs * scores).square().sum()


def attribute_loss(present: Floats) -> Loss:
    """Logistic, for each attribute; `present` has a row of 0 and 1 per class."""
    return lambda scores, labels: torch.nn.functional.binary_cross_entropy_with_logits(
        scores, scores.new_tensor(present)[labels], reduction="sum"
    )


def fit_classifiers(
    samples: Samples,
    loss: Loss,
    curvature: float,
    penalty: float,
    device: str = "auto",
    rows: int | None = None,
) -> Floats:
    """One row per class, or `rows`, minimising the mean loss + penalty·‖W‖²/2 by L-BFGS.

    `curvature` is the loss's typical second derivative by a score. The search runs in coordinates
    whitened by it and the features' spectrum, where a few passes over the data are enough.
    """
    values, basis = samples.spectrum
    stretch = (curvature * values + penalty) ** -0.5
    place = partial(torch.as_tensor, device=pick_device(device))
    whitening = place((basis * stretch).T.astype(np.float32))
    position = whitening.new_zeros((rows or samples.classes, samples.dim), requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [position],
        max_iter=ITERATIONS,
        history_size=HISTORY,
        line_search_fn="strong_wolfe",
        tolerance_change=1e-4,
    )

    def objective() -> Tensor:
        weights = (position.detach() @ whitening).requires_grad_()
        total = penalty / 2 * weights.square().sum()
        total.backward()
        for features, labels in samples.batches():
            scores = place(features) @ weights.T
            term = loss(scores, place(labels)) / len(samples)
            term.backward()
            total = total.detach() + term.detach()
        assert weights.grad is not None
        position.grad = weights.grad @ whitening.T
        return total

    optimiser.step(objective)
    return (position.detach() @ whitening).numpy(force=True)
