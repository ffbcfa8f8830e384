"""GloVe with AdaGrad, in mini-batches."""

from typing import NamedTuple

from torch import Tensor

from embeddings.trainers.gpu.tensors import damping, minibatches
from embeddings.trainers.kernels.glove import MAX_ERROR
from embeddings.trainers.kernels.sampling import Runs

MAX_ROW_RATE = 0.5  # the limit on Σ weight · AdaGrad's rate, for one row in one mini-batch


class Parameters(NamedTuple):
    """The arrays of `kernels.glove.Parameters`, as tensors on the device."""

    vectors: Tensor
    vector_squares: Tensor
    biases: Tensor
    bias_squares: Tensor


def train_runs(
    centres: Parameters, contexts: Parameters, runs: Runs, x_max: float, alpha: float, rate: float
) -> float:
    """Apply the updates of `kernels.glove.train_runs` to many runs at once; return the summed loss.

    Errors, weights and steps have the shape (runs, longest run) of a mini-batch.
    """
    loss = centres.vectors.new_zeros(()).double()
    for batch in minibatches(runs, centres.vectors):
        w = centres.vectors[batch.centres]  # (runs, width)
        c = contexts.vectors[batch.contexts]  # (runs, longest run, width)
        dots = (c @ w[:, :, None])[:, :, 0]
        predicted = dots + centres.biases[batch.centres, None] + contexts.biases[batch.contexts]
        errors = predicted - batch.counts.log()
        weights = batch.mask * (batch.counts.clamp(max=x_max) / x_max) ** alpha
        loss += (weights * errors**2).sum() / 2
        gradients = (weights * errors).clamp(-float(MAX_ERROR), float(MAX_ERROR))

        centre_rows = batch.centres[:, None].expand_as(batch.contexts)
        c_squares = c.square().mean(dim=2)
        steps = _adagrad(centres, centre_rows, gradients, c_squares, weights, rate)
        centres.vectors.index_add_(0, batch.centres, (steps[:, None] @ c)[:, 0])

        w_squares = w.square().mean(dim=1, keepdim=True)
        steps = _adagrad(contexts, batch.contexts, gradients, w_squares, weights, rate)
        updates = steps[:, :, None] * w[:, None]
        contexts.vectors.index_add_(0, batch.contexts.ravel(), updates.flatten(0, 1))
    return float(loss)


def _adagrad(
    parameters: Parameters,
    rows: Tensor,
    gradients: Tensor,
    other_squares: Tensor,
    weights: Tensor,
    rate: float,
) -> Tensor:
    """Update the biases and the sums of squares, and return the vectors' step sizes.

    `other_squares` is the mean square of the other word's vector in each example.
    """

    def step_sizes(sums_of_squares: Tensor, new_squares: Tensor) -> Tensor:
        rates = rate * sums_of_squares[rows].rsqrt()
        sums_of_squares.index_add_(0, rows.ravel(), new_squares.ravel())
        factors = damping(rows, rates * weights, len(sums_of_squares), MAX_ROW_RATE)
        return -gradients * rates * factors

    bias_steps = step_sizes(parameters.bias_squares, gradients**2)
    parameters.biases.index_add_(0, rows.ravel(), bias_steps.ravel())
    return step_sizes(parameters.vector_squares, gradients**2 * other_squares)
