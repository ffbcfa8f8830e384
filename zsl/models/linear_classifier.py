"""Bias-free linear classifiers for the seen classes, which SynC and ConSE build on."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from zsl.arrays import Floats
from zsl.datasets.samples import Samples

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


def fit_classifiers(samples: Samples, loss: Loss, curvature: float, penalty: float) -> Floats:
    """One row per class, minimising the mean loss + penalty·‖W‖²/2 by L-BFGS.

    `curvature` is the loss's typical second derivative by a score. The search runs in coordinates
    whitened by it and the features' spectrum, where a few passes over the data are enough.
    """
    values, basis = samples.spectrum
    stretch = (curvature * values + penalty) ** -0.5
    whitening = torch.from_numpy((basis * stretch).T.astype(np.float32))
    position = torch.zeros(samples.classes, samples.dim, requires_grad=True)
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
            scores = torch.from_numpy(features) @ weights.T
            term = loss(scores, torch.from_numpy(labels)) / len(samples)
            term.backward()
            total = total.detach() + term.detach()
        assert weights.grad is not None
        position.grad = weights.grad @ whitening.T
        return total

    optimiser.step(objective)
    return (position.detach() @ whitening).numpy()
