"""Bias-free linear classifiers for seen classes or attributes, which several models build on."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from zsl.arrays import Floats
from zsl.datasets.samples import Samples
from zsl.devices import pick_device

ITERATIONS = 25
HISTORY = 5

# From a batch's scores and labels to its summed loss.
Loss = Callable[[Tensor, Tensor], Tensor]


def softmax_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy of multinomial logistic regression."""
    return cross_entropy(scores, labels, reduction="sum")


def squared_hinge_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """The loss of a linear SVM that sets each class against the rest."""
    signs = torch.ones_like(scores).scatter_(1, labels[:, None], -1)  # -1 for the true class
    return torch.relu(1 + signs * scores).square().sum()


def attribute_loss(present: Floats) -> Loss:
    """A logistic loss for each attribute; `present` (classes, attributes) holds 0 and 1."""

    def loss(scores: Tensor, labels: Tensor) -> Tensor:
        targets = scores.new_tensor(present)[labels]
        return binary_cross_entropy_with_logits(scores, targets, reduction="sum")

    return loss


def fit_softmax(samples: Samples, penalty: float, device: str) -> Floats:
    """The weights (classes, feature dim) of a multinomial logistic regression."""
    curvature = 1 / samples.classes
    return fit_classifiers(samples, softmax_loss, curvature, penalty, device)


def fit_classifiers(
    samples: Samples,
    loss: Loss,
    curvature: float,
    penalty: float,
    device: str = "auto",
    outputs: int | None = None,
) -> Floats:
    """The W that minimises the mean of loss(XWᵀ, labels) + penalty·‖W‖²/2, found by L-BFGS.

    X is (images, feature dim). W is (outputs, feature dim), by default with one output per class.
    `curvature` is the loss's typical second derivative by a score. The search runs in coordinates
    whitened by it and the features' spectrum, where a few passes over the data are enough.
    """
    eigenvalues, eigenvectors = samples.spectrum
    scales = (curvature * eigenvalues + penalty) ** -0.5
    to_tensor = partial(torch.as_tensor, device=pick_device(device))
    whitening = to_tensor((eigenvectors * scales).T.astype(np.float32))
    whitened_weights = whitening.new_zeros(
        (outputs or samples.classes, samples.dim), requires_grad=True
    )
    optimiser = torch.optim.LBFGS(
        [whitened_weights],
        max_iter=ITERATIONS,
        history_size=HISTORY,
        line_search_fn="strong_wolfe",
        tolerance_change=1e-4,
    )

    def objective() -> Tensor:
        # The gradient is summed batch by batch, so that the features may stay on disk.
        weights = (whitened_weights.detach() @ whitening).requires_grad_()
        total = penalty / 2 * weights.square().sum()
        total.backward()
        for features, labels in samples.batches():
            scores = to_tensor(features) @ weights.T
            batch_loss = loss(scores, to_tensor(labels)) / len(samples)
            batch_loss.backward()
            total = total.detach() + batch_loss.detach()
        assert weights.grad is not None
        whitened_weights.grad = weights.grad @ whitening.T
        return total

    optimiser.step(objective)
    return (whitened_weights.detach() @ whitening).numpy(force=True)
