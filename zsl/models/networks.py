"""Small networks and linear classifiers, trained by Adam. Importing this module loads torch."""

from collections.abc import Callable, Iterable, Iterator, Mapping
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
from zsl.models.stepped import Parameters

PARTS = ("hidden_weights", "hidden_biases", "output_weights", "output_biases")
NEGATIVE_SLOPE = 0.2
INITIAL_SCALE = 0.3  # of a layer's outputs, for inputs of variance 1

ITERATIONS = 25
HISTORY = 5

# From a batch's scores and labels to its summed loss.
Loss = Callable[[Tensor, Tensor], Tensor]

STEPS = 150
MIN_BATCH = 256
LEARNING_RATE = 0.01
AVERAGE_DECAY = 0.95


class Optimiser:
    """Adam for some parameters. A step leaves all others as they are."""

    def __init__(
        self, model: str, parameters: Iterable[Tensor], learning_rate: float, momentum: float = 0.9
    ) -> None:
        self._model = model
        self._parameters = list(parameters)
        betas = momentum, 0.999
        self._adam = torch.optim.Adam(self._parameters, learning_rate, betas, fused=True)

    def step(self, loss: Tensor) -> None:
        """Take one step that lowers the loss."""
        if not torch.isfinite(loss):  # going on would give scores of NaN
            raise ModelError(
                f"the loss of {self._model} became {loss.item()}, so training stopped; "
                "look for extreme values in the features and the prototypes"
            )
        self._adam.zero_grad()
        loss.backward(inputs=self._parameters)
        self._adam.step()


def minimise(
    loss: Callable[[Parameters], Tensor],
    initial: dict[str, Floats],
    *,
    model: str,
    learning_rate: float,
    average_decay: float,
    device: torch.device,
) -> Iterator[Parameters]:
    """Take Adam's steps without end, and yield the parameters' moving average after each.

    A step calls `loss` once, and sets average = average_decay·average + (1 - average_decay)·value.
    """
    averages = {name: as_tensor(array, device) for name, array in initial.items()}
    parameters = {name: value.clone().requires_grad_() for name, value in averages.items()}
    optimiser = Optimiser(model, parameters.values(), learning_rate)
    while True:
        optimiser.step(loss(parameters))
        for name, value in parameters.items():
            averages[name].lerp_(value.detach(), 1 - average_decay)
        yield averages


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
        """The network whose `PARTS` are among these learned attributes of a model."""
        return cls([as_tensor(learned[f"{part}_"], device) for part in PARTS])

    def __call__(self, *inputs: Tensor) -> Tensor:
        hidden_weights, hidden_biases, output_weights, output_biases = self.parameters
        hidden = linear(torch.cat(inputs, dim=-1), hidden_weights, hidden_biases)
        return linear(leaky_relu(hidden, NEGATIVE_SLOPE), output_weights, output_biases)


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
    labels = np.tile(np.arange(classes), ceil(MIN_BATCH / classes))
    targets = as_tensor(labels, device)

    def loss(parameters: Parameters) -> Tensor:
        weights = parameters["weights"]
        scores = linear(as_tensor(examples(labels), device), weights, parameters["biases"])
        return cross_entropy(scores, targets, loss_weights) + penalty * weights.square().sum() / 2

    # Adam's steps are too short to reach these biases, which are best when W is 0.
    initial = {"weights": np.zeros((classes, dimensions)), "biases": np.log(class_weights)}
    training = minimise(
        loss,
        initial,
        model=model,
        learning_rate=LEARNING_RATE,
        average_decay=AVERAGE_DECAY,
        device=device,
    )
    for _ in range(STEPS):
        averages = next(training)
    return averages["weights"].numpy(force=True), averages["biases"].numpy(force=True)
