"""GloVe with AdaGrad, in mini-batches."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.gpu.damping import damping
from embeddings.trainers.gpu.epochs import Runs, Sample, run_epochs, to_device
from embeddings.trainers.kernels import glove as kernels
from embeddings.trainers.kernels.glove import MAX_ERROR, NOISE_COUNT, Objective

MAX_ROW_RATE = 0.5  # the limit on Σ weight · AdaGrad's rate, for one row in one mini-batch


class Parameters(NamedTuple):
    """The arrays of `kernels.glove.Parameters`, as tensors on the device."""

    vectors: Tensor
    vector_squares: Tensor
    biases: Tensor
    bias_squares: Tensor


def train(
    trainer: SgdTrainer,
    job: Job,
    centres: kernels.Parameters,
    contexts: kernels.Parameters,
    objective: Objective,
) -> list[float]:
    """Train `centres` and `contexts` in place, and return each epoch's mean loss."""
    arrays = [*centres, *contexts]
    tensors = to_device(arrays, trainer.device)
    centre_tensors = Parameters(*tensors[: len(centres)])
    context_tensors = Parameters(*tensors[len(centres) :])

    def train_sample(sample: Sample) -> Tensor:
        rate = trainer.learning_rate
        loss = centre_tensors.vectors.new_zeros((), dtype=torch.float64)
        for batch in sample.minibatches:
            if objective.noise_pairs:
                batch = with_noise_pairs(batch, sample.examples.contexts, sample.generator)
            loss += train_minibatch(centre_tensors, context_tensors, batch, objective, rate)
        return loss

    return run_epochs(trainer, job, arrays, tensors, train_sample)


def with_noise_pairs(batch: Runs, words: Tensor, generator: torch.Generator) -> Runs:
    """Add one noise pair per example, whose context is drawn from `words`."""
    drawn = torch.randint(len(words), batch.mask.shape, generator=generator, device=words.device)
    return Runs(
        centres=batch.centres,
        contexts=torch.cat([batch.contexts, words[drawn]], dim=1),
        counts=torch.cat([batch.counts, torch.full_like(batch.counts, NOISE_COUNT)], dim=1),
        mask=torch.cat([batch.mask, batch.mask], dim=1),
    )


def train_minibatch(
    centres: Parameters, contexts: Parameters, batch: Runs, objective: Objective, rate: float
) -> Tensor:
    """Apply the updates of `kernels.glove` to many runs at once; return the summed loss.

    Errors, weights and steps have the shape (runs, run size).
    """
    x_max, alpha, noise_pairs = objective
    # With noise pairs, counts are in units of a noise pair's, whose target is then 0.
    log_unit = math.log(NOISE_COUNT) if noise_pairs else 0
    w = centres.vectors[batch.centres]  # (runs, width)
    c = contexts.vectors[batch.contexts]  # (runs, run size, width)
    dots = (c @ w[:, :, None])[:, :, 0]
    predicted = dots + centres.biases[batch.centres, None] + contexts.biases[batch.contexts]
    errors = predicted - (batch.counts.log() - log_unit)
    weights = batch.mask * (batch.counts / x_max).clamp(max=1) ** alpha
    gradients = (weights * errors).clamp(-float(MAX_ERROR), float(MAX_ERROR))

    centre_rows = batch.centres[:, None].expand_as(batch.contexts)
    c_squares = c.square().mean(dim=2)
    steps = _adagrad(centres, centre_rows, gradients, c_squares, weights, rate)
    centres.vectors.index_add_(0, batch.centres, (steps[:, None] @ c)[:, 0])

    w_squares = w.square().mean(dim=1, keepdim=True)
    steps = _adagrad(contexts, batch.contexts, gradients, w_squares, weights, rate)
    updates = steps[:, :, None] * w[:, None]
    contexts.vectors.index_add_(0, batch.contexts.ravel(), updates.flatten(0, 1))
    return (weights * errors**2).sum() / 2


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
