"""Skip-gram with negative sampling, in batches."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from embeddings.trainers.gpu.tensors import batches, beside, damping
from embeddings.trainers.kernels.sampling import Noise, Runs

MAX_LOAD = 2.0  # weights times the learning rate, on one row in one batch


class Weights(NamedTuple):
    """As the kernel's, on the device."""

    inputs: Tensor
    outputs: Tensor
    starts: Tensor
    rows: Tensor


def train_runs(
    weights: Weights, runs: Runs, noise: Noise, rates: tuple[float, float], seed: int
) -> float:
    inputs, outputs = weights.inputs, weights.outputs
    odds, words = beside(outputs, noise.odds), beside(outputs, noise.words)
    chance = torch.Generator(outputs.device).manual_seed(seed)
    loss = outputs.new_zeros((), dtype=torch.float64)
    for centres, contexts, _, present, done in batches(runs, outputs):
        rate = rates[0] + (rates[1] - rates[0]) * done
        signed = torch.cat([present, -noise.weight * present.repeat(1, noise.draws)], dim=1)
        shape = len(centres), contexts.shape[1] * noise.draws
        slots = torch.randint(len(odds), shape, generator=chance, device=chance.device)
        kept = torch.rand(shape, generator=chance, device=chance.device) < odds[slots]
        targets = torch.cat([contexts, words[slots, (~kept).long()]], dim=1)

        owners, rows, sizes = _rows_of(centres, weights)
        hidden = inputs.new_zeros(len(centres), inputs.shape[1])
        hidden = hidden.index_add_(0, owners, inputs[rows]) / sizes[:, None]
        vectors = outputs[targets]
        margins = signed.sign() * (vectors @ hidden[:, :, None])[:, :, 0]
        loss += (signed.abs() * softplus(-margins)).sum()
        steps, loads = rate * signed * torch.sigmoid(-margins), rate * signed.abs()

        pushes = steps * damping(targets, loads, len(outputs), MAX_LOAD)
        outputs.index_add_(0, targets.ravel(), (pushes[:, :, None] * hidden[:, None]).flatten(0, 1))
        pulls = (steps[:, None] @ vectors)[owners, 0]
        shares = damping(rows, loads.sum(dim=1)[owners], len(inputs), MAX_LOAD)
        inputs.index_add_(0, rows, pulls * shares[:, None])
    return float(loss)


def _rows_of(words: Tensor, weights: Weights) -> tuple[Tensor, Tensor, Tensor]:
    """The words' input rows end to end, each with its word's position; and how many each has."""
    firsts = weights.starts[words]
    sizes = weights.starts[words + 1] - firsts
    owners = torch.repeat_interleave(sizes)
    places = torch.arange(len(owners), device=words.device)
    return owners, weights.rows[places + (firsts - sizes.cumsum(0) + sizes)[owners]], sizes
