"""Skip-gram with negative sampling. word2vec is the case of one input row per word."""

from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.noise import Noise
from embeddings.trainers.kernels.primitives import kernel, prefetch_row
from embeddings.trainers.kernels.sampling import Runs
from embeddings.trainers.kernels.simd import dot_rows, update_rows
from embeddings.trainers.kernels.targets import (
    LOOKAHEAD,
    RUNS_PER_BUFFER,
    TARGETS_PER_STEP,
    TargetBuffer,
    allocate_targets,
    fill_targets,
)
from embeddings.trainers.rows import aligned_rows

MAX_MARGIN = 12
TABLE_SIZE = 1024
_margins = np.linspace(-MAX_MARGIN, MAX_MARGIN, TABLE_SIZE + 1)
# A row per margin m: sigmoid(-m), and log(1 + exp(-|m|)), the loss beyond its linear part.
SIGMOID_TABLE = np.stack(
    [1 / (1 + np.exp(_margins)), np.log1p(np.exp(-abs(_margins)))], axis=1
).astype(np.float32)


class Weights(NamedTuple):
    """Word `w` is the mean of the `inputs` rows listed in `rows[starts[w]:starts[w + 1]]`."""

    inputs: Floats  # (input rows, width), from `aligned_rows`
    outputs: Floats  # (words, width), from `aligned_rows`
    starts: Integers  # (words + 1,)
    rows: Integers  # (starts[-1],)


def train_runs(
    model: Weights, runs: Runs, noise: Noise, rates: tuple[float, float], seed: int
) -> float:
    """Train on every run, with a learning rate that goes linearly from `rates[0]` to `rates[1]`.

    Returns the summed loss. `_train_runs` gives the formulas.
    """
    first_rate, last_rate = rates
    targets = allocate_targets(model.outputs, runs, noise)
    scratch = aligned_rows(2, model.inputs.shape[1])
    return _train_runs(model, runs, noise, first_rate, last_rate, seed, targets, scratch)


@kernel
def _logistic_step(
    score: np.float32, weight: np.float32, rate: np.float32
) -> tuple[np.float32, np.float32]:
    """Return the step size and the loss of one target, looking the sigmoid up in a table.

    With margin = sign(weight) · score, the step is rate · weight · sigmoid(-margin), and the
    loss is |weight| · log(1 + exp(-margin)). All are scalars.
    """
    margin = score if weight > 0 else -score
    position = (margin + np.float32(MAX_MARGIN)) * np.float32(TABLE_SIZE / 2 / MAX_MARGIN)
    # A NaN fails the comparison too, so it cannot index outside the table.
    nearest = min(position + np.float32(0.5), np.float32(TABLE_SIZE)) if position > 0 else 0
    slot = np.uint32(nearest)
    loss = (abs(margin) - margin) * np.float32(0.5) + SIGMOID_TABLE[slot, 1]
    return rate * weight * SIGMOID_TABLE[slot, 0], abs(weight) * loss


@kernel
def _train_runs(
    model: Weights,
    runs: Runs,
    noise: Noise,
    first_rate: float,
    last_rate: float,
    seed: int,
    targets: TargetBuffer,
    scratch: Floats,
) -> float:
    """Run stochastic gradient descent on the negative-sampling loss, and return its sum.

    For each run, h is the mean of the centre word's input rows. For each target t, whose weight y
    is 1 for a context and -noise.weight for a noise word:

        margin      = sign(y) · dot(h, outputs[t])
        loss       += |y| · log(1 + exp(-margin))
        step        = rate · y · sigmoid(-margin)
        h          += step · outputs[t]
        outputs[t] += step · h

    Four targets are scored against the same h. After the run, h's change is added to each of the
    word's input rows. `inputs` has shape (input rows, width), `outputs` (words, width) and
    `scratch` (2, width), where width is the dimension padded to whole cache lines.
    """
    inputs, outputs, starts, rows = model
    spans = runs.spans
    addresses, weights = targets.addresses, targets.weights
    hidden, initial_hidden = scratch[0], scratch[1]
    hidden_address = np.intp(hidden.ctypes.data)
    row_bytes = outputs.strides[0]
    inputs_address = np.intp(inputs.ctypes.data)
    loss = 0.0
    start = 0
    for run in range(len(spans)):
        if run % RUNS_PER_BUFFER == 0:
            fill_targets(targets, outputs, runs, run, noise, seed)
            start = 0
        # The next centre word's input rows are prefetched during this run.
        next_centre = spans[min(run + 1, len(spans) - 1), 0]
        prefetched, prefetch_end = starts[next_centre], starts[next_centre + 1]

        # The hidden vector is the mean of the centre word's input rows.
        centre = spans[run, 0]
        first_row, end_row = starts[centre], starts[centre + 1]
        share = np.float32(1 / (end_row - first_row))
        for j in range(len(initial_hidden)):
            initial_hidden[j] = 0
        for index in range(first_row, end_row):
            row = rows[index]
            for j in range(len(initial_hidden)):
                initial_hidden[j] += share * inputs[row, j]
        for j in range(len(initial_hidden)):
            hidden[j] = initial_hidden[j]

        rate = np.float32(first_rate + (last_rate - first_rate) * run / len(spans))
        end = targets.run_ends[run % RUNS_PER_BUFFER]
        for i in range(start, end, TARGETS_PER_STEP):
            target_rows = addresses[i], addresses[i + 1], addresses[i + 2], addresses[i + 3]

            # Scoring and updating each prefetch two later targets and one input row.
            ahead = i + LOOKAHEAD
            input_0 = inputs_address + rows[min(prefetched, prefetch_end - 1)] * row_bytes
            input_1 = inputs_address + rows[min(prefetched + 1, prefetch_end - 1)] * row_bytes
            prefetched += 2

            prefetch = addresses[ahead], addresses[ahead + 1], input_0
            scores = dot_rows(hidden_address, target_rows, row_bytes, prefetch)
            step_0, loss_0 = _logistic_step(scores[0], weights[i], rate)
            step_1, loss_1 = _logistic_step(scores[1], weights[i + 1], rate)
            step_2, loss_2 = _logistic_step(scores[2], weights[i + 2], rate)
            step_3, loss_3 = _logistic_step(scores[3], weights[i + 3], rate)

            steps = step_0, step_1, step_2, step_3
            prefetch = addresses[ahead + 2], addresses[ahead + 3], input_1
            update_rows(hidden_address, target_rows, steps, row_bytes, prefetch)
            loss += loss_0 + loss_1 + loss_2 + loss_3
        start = end
        for index in range(prefetched, prefetch_end):
            prefetch_row(inputs, rows[index])

        # As in fastText, each of a word's rows takes the whole step.
        for index in range(first_row, end_row):
            row = rows[index]
            for j in range(len(initial_hidden)):
                inputs[row, j] += hidden[j] - initial_hidden[j]
    return loss
