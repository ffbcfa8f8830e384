"""Skip-gram with negative sampling, in mini-batches."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from embeddings.trainers.gpu.tensors import as_tensor, damping, minibatches
from embeddings.trainers.kernels.noise import Noise
from embeddings.trainers.kernels.sampling import Runs

MAX_ROW_RATE = 2.0  # the limit on Σ weight · learning rate, for one row in one mini-batch


class Weights(NamedTuple):
    """The arrays of `kernels.skipgram.Weights`, as tensors on the device."""

    inputs: Tensor
    outputs: Tensor
    starts: Tensor
    rows: Tensor


def train_runs(
    model: Weights, runs: Runs, noise: Noise, rates: tuple[float, float], seed: int
) -> float:
    """Apply the updates of `kernels.skipgram` to many runs at once; return the summed loss.

    Targets, weights, margins and steps have shape (runs, longest run · (1 + noise.draws)).
    """
    inputs, outputs = model.inputs, model.outputs
    first_rate, last_rate = rates
    probabilities = as_tensor(noise.probabilities, outputs.device)
    noise_table = as_tensor(noise.words, outputs.device)
    generator = torch.Generator(outputs.device).manual_seed(seed)
    loss = outputs.new_zeros((), dtype=torch.float64)
    for batch in minibatches(runs, outputs):
        rate = first_rate + (last_rate - first_rate) * batch.progress
        noise_weights = -noise.weight * batch.mask.repeat(1, noise.draws)
        noise_words = _draw_words(probabilities, noise_table, noise_weights.shape, generator)
        targets = torch.cat([batch.contexts, noise_words], dim=1)
        weights = torch.cat([batch.mask, noise_weights], dim=1)

        rows, run_of_row, rows_per_run = _input_rows(batch.centres, model)
        sums = inputs.new_zeros(len(batch.centres), inputs.shape[1])
        sums.index_add_(0, run_of_row, inputs[rows])
        hidden = sums / rows_per_run[:, None]  # (runs, width)

        target_vectors = outputs[targets]  # (runs, targets, width)
        margins = weights.sign() * (target_vectors @ hidden[:, :, None])[:, :, 0]
        loss += (weights.abs() * softplus(-margins)).sum()
        steps = rate * weights * torch.sigmoid(-margins)
        target_rates = rate * weights.abs()

        output_steps = steps * damping(targets, target_rates, len(outputs), MAX_ROW_RATE)
        output_updates = output_steps[:, :, None] * hidden[:, None]
        outputs.index_add_(0, targets.ravel(), output_updates.flatten(0, 1))

        input_updates = (steps[:, None] @ target_vectors)[run_of_row, 0]
        factors = damping(rows, target_rates.sum(dim=1)[run_of_row], len(inputs), MAX_ROW_RATE)
        inputs.index_add_(0, rows, input_updates * factors[:, None])
    return float(loss)


def _draw_words(
    probabilities: Tensor, table: Tensor, shape: torch.Size, generator: torch.Generator
) -> Tensor:
    """Draw a tensor of words from the arrays of `alias_table`."""
    slots = torch.randint(len(probabilities), shape, generator=generator, device=table.device)
    uniform = torch.rand(shape, generator=generator, device=table.device)
    columns = torch.where(uniform < probabilities[slots], 0, 1)
    return table[slots, columns]


def _input_rows(words: Tensor, model: Weights) -> tuple[Tensor, Tensor, Tensor]:
    """Return the words' input rows end to end, each row's index in `words`, and rows per word."""
    starts = model.starts[words]
    lengths = model.starts[words + 1] - starts
    word_of_row = torch.repeat_interleave(lengths)
    starts_in_result = lengths.cumsum(0) - lengths
    positions = torch.arange(len(word_of_row), device=words.device)
    rows = model.rows[positions + (starts - starts_in_result)[word_of_row]]
    return rows, word_of_row, lengths
