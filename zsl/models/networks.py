"""Small networks and linear classifiers, trained by Adam. Importing this module loads torch."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import ceil
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, leaky_relu, linear

from zsl.arrays import Floats, Integers
from zsl.datasets.samples import Samples
from zsl.devices import pick_device
from zsl.errors import ModelError

PARTS = ("hidden_weights", "hidden_biases", "output_weights", "output_biases")
NEGATIVE_SLOPE = 0.2
INITIAL_SCALE = 0.3  # of a layer's outputs, for inputs of variance 1
BETAS = (0.5, 0.999)

ITERATIONS = 25
HISTORY = 5

# From a batch's scores and labels to its summed loss.
Loss = Callable[[Tensor, Tensor], Tensor]

STEPS = 150
MIN_BATCH = 256
LEARNING_RATE = 0.01
AVERAGE_DECAY = 0.95


class AdamTrainer:
    """Minimises `loss(features, labels, parameters)`, and keeps the parameters' moving average.

    After each step, average = average_decay·average + (1 - average_decay)·parameter.
    """

    def __init__(
        self,
        *,
        name: str,
        initial: dict[str, Floats],
        loss: Callable[[Tensor, Tensor, dict[str, Tensor]], Tensor],
        batches: Iterator[tuple[Floats, Integers]],
        learning_rate: float,
        average_decay: float,
        device: torch.device,
    ) -> None:
        self._name = name
        self._loss = loss
        self._batches = batches
        self._average_decay = average_decay
        self._device = device
        self._parameters: dict[str, Tensor] = {}
        self._averages: dict[str, Tensor] = {}
        for key, array in initial.items():
            self._parameters[key] = as_tensor(array, device).requires_grad_()
            self._averages[key] = as_tensor(array, device)
        self._optimiser = torch.optim.Adam(self._parameters.values(), lr=learning_rate, fused=True)

    def step(self) -> None:
        """Update the parameters on the next batch."""
        features, labels = next(self._batches)
        self._optimiser.zero_grad()
        loss = self._loss(
            as_tensor(features, self._device), as_tensor(labels, self._device), self._parameters
        )
        require_finite(loss, self._name)
        loss.backward()
        self._optimiser.step()
        for name, parameter in self._parameters.items():
            self._averages[name].lerp_(parameter.detach(), 1 - self._average_decay)

    def learned(self) -> dict[str, Floats]:
        """A copy of each averaged parameter, under its name plus an underscore."""
        return {
            f"{name}_": average.numpy(force=True).copy() for name, average in self._averages.items()
        }


def require_finite(loss: Tensor, model: str) -> None:
    """Stop training that has diverged, which would otherwise give scores of NaN."""
    if not torch.isfinite(loss):
        raise ModelError(
            f"the loss of {model} became {loss.item()}, so training stopped; "
            "look for extreme values in the features and the prototypes"
        )


def as_tensor(array: Any, device: torch.device) -> Tensor:
    """A copy of the array on the device. Floats become float32; integers keep their type."""
    is_float = np.asarray(array).dtype.kind == "f"
    return torch.tensor(array, dtype=torch.float32 if is_float else None, device=device)


def shuffled_batches(
    samples: Samples, batch_size: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Integers]]:
    """Batches of features and labels without end, shuffled anew for each epoch."""
    batches_per_epoch = max(len(samples) // batch_size, 1)
    while True:
        order = rng.permutation(len(samples))
        for indices in np.array_split(order, batches_per_epoch):
            yield samples.batch(np.sort(indices))  # sorted rows are quicker to read from disk


class Network:
    """Two linear layers with a leaky ReLU between them. Several inputs are joined side by side."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.parameters = parameters  # in the order of PARTS

    @classmethod
    def random(
        cls, inputs: int, units: int, outputs: int, rng: np.random.Generator, device: torch.device
    ) -> Self:
        """An untrained network of these widths."""
        arrays = [
            rng.normal(0, INITIAL_SCALE * inputs**-0.5, (units, inputs)),
            np.zeros(units),
            rng.normal(0, INITIAL_SCALE * units**-0.5, (outputs, units)),
            np.zeros(outputs),
        ]
        return cls([as_tensor(array, device).requires_grad_() for array in arrays])

    @classmethod
    def of_model(cls, learned: Mapping[str, Any], device: torch.device) -> Self:
        """The network whose `learned()` is among these attributes of a model."""
        return cls([as_tensor(learned[f"{part}_"], device) for part in PARTS])

    def learned(self) -> dict[str, Floats]:
        """A copy of each parameter, under its name plus an underscore."""
        pairs = zip(PARTS, self.parameters, strict=True)
        return {f"{part}_": parameter.numpy(force=True).copy() for part, parameter in pairs}

    def copy(self) -> "Network":
        """A network with the same values, which training does not change."""
        return Network([parameter.detach().clone() for parameter in self.parameters])

    def move_towards(self, other: "Network", share: float) -> None:
        """Move each parameter this share of the way to the other network's."""
        for own, others in zip(self.parameters, other.parameters, strict=True):
            own.lerp_(others.detach(), share)

    def __call__(self, *inputs: Tensor) -> Tensor:
        hidden_weights, hidden_biases, output_weights, output_biases = self.parameters
        hidden = linear(torch.cat(inputs, dim=-1), hidden_weights, hidden_biases)
        return linear(leaky_relu(hidden, NEGATIVE_SLOPE), output_weights, output_biases)


class Optimiser:
    """Adam for some networks. A step leaves all others as they are."""

    def __init__(self, model: str, networks: list[Network], learning_rate: float) -> None:
        self._model = model
        self._parameters = [parameter for each in networks for parameter in each.parameters]
        self._adam = torch.optim.Adam(self._parameters, learning_rate, BETAS, fused=True)

    def step(self, loss: Tensor) -> None:
        """Take one step that lowers the loss."""
        require_finite(loss, self._model)
        self._adam.zero_grad()
        loss.backward(inputs=self._parameters)
        self._adam.step()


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


def train_classifier(
    *,
    model: str,
    examples: Callable[[Integers], Floats],
    class_weights: Floats,
    dimensions: int,
    penalty: float,
    device: torch.device,
) -> tuple[Floats, Floats]:
    """The weights W (classes, dimensions) and the biases b (classes,) that

        minimise the weighted mean of -log softmax(Wx + b)[class of x] + penalty·‖W‖²/2

    `examples` gives a new x for each of some class numbers. Every batch holds every class equally
    often, and is then dropped, so memory does not grow with the number of examples.
    """
    classes = len(class_weights)
    loss_weights = as_tensor(class_weights, device)

    def batches() -> Iterator[tuple[Floats, Integers]]:
        labels = np.tile(np.arange(classes), ceil(MIN_BATCH / classes))
        while True:
            yield examples(labels), labels

    def loss(features: Tensor, labels: Tensor, parameters: dict[str, Tensor]) -> Tensor:
        weights = parameters["weights"]
        scores = linear(features, weights, parameters["biases"])
        return cross_entropy(scores, labels, loss_weights) + penalty * weights.square().sum() / 2

    trainer = AdamTrainer(
        name=model,
        # Adam's steps are too short to reach these biases, which are best when W is 0.
        initial={"weights": np.zeros((classes, dimensions)), "biases": np.log(class_weights)},
        loss=loss,
        batches=batches(),
        learning_rate=LEARNING_RATE,
        average_decay=AVERAGE_DECAY,
        device=device,
    )
    for _ in range(STEPS):
        trainer.step()
    learned = trainer.learned()
    return learned["weights_"], learned["biases_"]
