"""Skip-gram with negative sampling, in mini-batches."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from embeddings.arrays import Floats
from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.gpu.damping import damping
from embeddings.trainers.gpu.epochs import (
    RUNS_PER_GROUP,
    Runs,
    Sample,
    enumerate_parts,
    run_epochs,
    to_device,
)
from embeddings.trainers.kernels import skipgram as kernels

# The limit on Σ weight · learning rate, for one row in one mini-batch. A lower one learns more
# slowly, and a higher one diverges at high learning rates.
MAX_ROW_RATE = 4.0


class Weights(NamedTuple):
    """The arrays of `kernels.skipgram.Weights`, as tensors on the device."""

    inputs: Tensor
    outputs: Tensor
    starts: Tensor
    rows: Tensor
    word_rates: Tensor


def train(
    trainer: SgdTrainer,
    job: Job,
    model: kernels.Weights,
    keep: Floats,
    noise_frequencies: Floats,
    negatives: int,
) -> list[float]:
    """Train `model.inputs` and `model.outputs` in place, and return each epoch's mean loss."""
    cumulative = np.cumsum(noise_frequencies)
    indexable = model._replace(rows=model.rows.astype(np.int64))  # torch cannot index with uint32
    arrays = [keep, cumulative / cumulative[-1], *indexable]
    keep_on_device, cumulative_noise, *tensors = to_device(arrays, trainer.device)
    weights = Weights(*tensors)

    def train_sample(sample: Sample) -> Tensor:
        batches = sample.minibatches
        progress = np.linspace(sample.start, sample.end, len(batches), endpoint=False)
        rates = (trainer.learning_rate * (1 - progress)).tolist()
        # These numbers are shapes, which the host must know. It reads them all at once.
        rows_per_word = weights.starts.diff()
        row_counts = torch.stack([rows_per_word[each.centres].sum() for each in batches]).tolist()
        loss = weights.inputs.new_zeros((), dtype=torch.float64)
        for batch, rate, row_count in zip(batches, rates, row_counts, strict=True):
            noise = draw_words(cumulative_noise, batch.contexts.shape, sample.generator)
            loss += train_minibatch(weights, batch, noise, negatives, rate, row_count)
        return loss

    trained_arrays = [model.inputs, model.outputs]
    trained_tensors = [weights.inputs, weights.outputs]
    return run_epochs(trainer, job, trained_arrays, trained_tensors, train_sample, keep_on_device)


def draw_words(cumulative: Tensor, shape: torch.Size, generator: torch.Generator) -> Tensor:
    """Draw a tensor of words, given the running sum of their probabilities, which ends in 1."""
    uniform = cumulative.new_empty(shape).uniform_(generator=generator)
    return torch.searchsorted(cumulative, uniform, right=True)


def train_minibatch(
    model: Weights, batch: Runs, noise: Tensor, negatives: int, rate: float, row_count: int
) -> Tensor:
    """Apply the updates of `kernels.skipgram` to many runs at once; return the summed loss.

    `noise` holds words, and has the shape of `batch.contexts`. Each run is scored against all the
    noise words of its group, in one matrix product. `row_count` is the number of input rows that
    the centre words have together.
    """
    inputs, outputs, starts, all_rows, word_rates = model
    runs, width = len(batch.centres), inputs.shape[1]
    groups = runs // RUNS_PER_GROUP

    first_rows = starts[batch.centres]
    rows_per_run = starts[batch.centres + 1] - first_rows
    run_of_row, number_in_run = enumerate_parts(rows_per_run, row_count)
    rows = all_rows[first_rows[run_of_row] + number_in_run]
    sums = inputs.new_zeros(runs, width).index_add_(0, run_of_row, inputs[rows])
    hidden = sums / rows_per_run[:, None]  # (runs, width)

    context_vectors = outputs[batch.contexts]  # (runs, run size, width)
    context_scores = (context_vectors @ hidden[:, :, None])[:, :, 0]
    context_steps = rate * batch.mask * torch.sigmoid(-context_scores)
    loss = (batch.mask * softplus(-context_scores)).sum()

    noise = noise.view(groups, -1)  # (groups, noise words)
    examples_per_run = batch.mask.sum(dim=1)
    noise_weights = examples_per_run.view(groups, -1, 1) * (negatives / noise.shape[1])
    grouped_hidden = hidden.view(groups, -1, width)
    noise_vectors = outputs[noise]  # (groups, noise words, width)
    noise_scores = grouped_hidden @ noise_vectors.mT  # (groups, runs per group, noise words)
    noise_steps = -rate * noise_weights * torch.sigmoid(noise_scores)
    loss += (noise_weights * softplus(noise_scores)).sum()

    # A word may be both a context and noise, so its steps of both kinds are damped together.
    targets = torch.stack([batch.contexts.ravel(), noise.ravel()])
    noise_totals = noise_weights.sum(dim=1).expand_as(noise)
    target_rates = rate * torch.stack([batch.mask.ravel(), noise_totals.ravel()])
    factors = _factors(targets, target_rates, word_rates[targets], len(outputs))
    context_factors, noise_factors = factors
    context_updates = (context_steps * context_factors.view(runs, -1))[:, :, None] * hidden[:, None]
    noise_updates = (noise_steps * noise_factors.view(groups, 1, -1)).mT @ grouped_hidden
    outputs.index_add_(0, targets[0], context_updates.view(-1, width))
    outputs.index_add_(0, targets[1], noise_updates.view(-1, width))

    hidden_updates = (context_steps[:, None] @ context_vectors)[:, 0]
    hidden_updates += (noise_steps @ noise_vectors).view(runs, width)
    row_rates = rate * (1 + negatives) * examples_per_run[run_of_row]
    factors = _factors(rows, row_rates, word_rates[batch.centres[run_of_row]], len(inputs))
    # As in fastText, each of a word's rows takes the whole step.
    inputs.index_add_(0, rows, hidden_updates[run_of_row] * factors[:, None])
    return loss


def _factors(rows: Tensor, rates: Tensor, word_rates: Tensor, row_count: int) -> Tensor:
    """Each step's factor: the rate of its word, damped."""
    return word_rates * damping(rows, rates * word_rates, row_count, MAX_ROW_RATE)
