"""Skip-gram with negative sampling. word2vec is the case of one input row per word."""

from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import inlined, kernel, prefetch_row, random_bits
from embeddings.trainers.kernels.sampling import Noise, Runs, draw_word
from embeddings.trainers.kernels.simd import dots, pull
from embeddings.trainers.rows import aligned_rows

RUNS_PER_PLAN = 64
RUNS_PER_POOL = 8  # they share their noise words, which are then in the cache
GROUP, LOOKAHEAD = 4, 8
MAX_MARGIN, TABLE_SIZE = 12, 1024
_margins = np.linspace(-MAX_MARGIN, MAX_MARGIN, TABLE_SIZE + 1)
# By margin: the probability given to the wrong answer, and the loss beyond its linear part.
TABLE = np.stack([1 / (1 + np.exp(_margins)), np.log1p(np.exp(-abs(_margins)))], 1).astype("f4")


class Weights(NamedTuple):
    """Word `w` is the mean of the `inputs` rows listed in `rows[starts[w]:starts[w + 1]]`."""

    inputs: Floats
    outputs: Floats
    starts: Integers
    rows: Integers


class Plan(NamedTuple):
    """Some runs' targets in order, padded to whole groups. Run `r`'s end at `ends[r]`."""

    targets: Integers  # the addresses of output rows
    weights: Floats  # 1 for a context, negative for noise, 0 for padding
    ends: Integers
    pool: Integers


def train_runs(
    weights: Weights, runs: Runs, noise: Noise, rates: tuple[float, float], seed: int
) -> float:
    """Train on every run, at a rate that goes from one to the other. Returns the summed loss."""
    longest = int((runs.spans[:, 2] - runs.spans[:, 1]).max())
    room = RUNS_PER_PLAN * (longest * (noise.draws + 1) + GROUP) + LOOKAHEAD
    plan = Plan(
        targets=np.full(room, weights.outputs.ctypes.data),
        weights=np.zeros(room, np.float32),
        ends=np.zeros(RUNS_PER_PLAN, np.int64),
        pool=np.zeros(longest * noise.draws, np.int64),
    )
    scratch = aligned_rows(2, weights.inputs.shape[1])
    return _train(weights, runs, noise, *rates, seed, plan, scratch)


@inlined
def _fill(plan: Plan, outputs: Floats, runs: Runs, first: int, noise: Noise, seed: int) -> None:
    targets, weights, ends, pool = plan
    spans, examples = runs
    odds, words, draws, noise_weight = noise
    origin, size = np.intp(outputs.ctypes.data), outputs.strides[0]
    at = drawn = 0
    for run in range(first, min(first + RUNS_PER_PLAN, len(spans))):
        if run % RUNS_PER_POOL == 0:
            for slot in range(len(pool)):
                bits = random_bits(seed + 3, run * len(pool) + slot)
                pool[slot] = origin + draw_word(odds, words, bits) * size
        for example in range(spans[run, 1], spans[run, 2]):
            targets[at], weights[at] = origin + examples[example, 0] * size, 1
            at += 1
            for _ in range(draws):
                targets[at], weights[at] = pool[drawn], -noise_weight
                at, drawn = at + 1, drawn + 1 if drawn + 1 < len(pool) else 0
        while at % GROUP:
            targets[at], weights[at] = targets[at - 1], 0
            at += 1
        ends[run - first] = at


@kernel
def _judge(score: np.float32, weight: np.float32, rate: np.float32) -> tuple[np.float32, ...]:
    """The step and the loss of one logistic term."""
    margin = score if weight > 0 else -score
    place = (margin + np.float32(MAX_MARGIN)) * np.float32(TABLE_SIZE / 2 / MAX_MARGIN)
    slot = np.uint32(min(place + np.float32(0.5), np.float32(TABLE_SIZE)) if place > 0 else 0)
    loss = (abs(margin) - margin) * np.float32(0.5) + TABLE[slot, 1]
    return rate * weight * TABLE[slot, 0], abs(weight) * loss


@kernel
def _train(
    model: Weights,
    runs: Runs,
    noise: Noise,
    first_rate: float,
    last_rate: float,
    seed: int,
    plan: Plan,
    scratch: Floats,
) -> float:
    inputs, outputs, starts, rows = model
    spans, targets, weights = runs.spans, plan.targets, plan.weights
    hidden, before = scratch[0], scratch[1]
    centre, size = np.intp(hidden.ctypes.data), outputs.strides[0]
    origin, loss, start = np.intp(inputs.ctypes.data), 0.0, 0
    for run in range(len(spans)):
        if run % RUNS_PER_PLAN == 0:
            _fill(plan, outputs, runs, run, noise, seed)
            start = 0
        coming = spans[min(run + 1, len(spans) - 1), 0]
        fetched, to_fetch = starts[coming], starts[coming + 1]

        first_row, end_row = starts[spans[run, 0]], starts[spans[run, 0] + 1]
        share = np.float32(1 / (end_row - first_row))
        for j in range(len(before)):
            before[j] = 0
        for index in range(first_row, end_row):
            row = rows[index]
            for j in range(len(before)):
                before[j] += share * inputs[row, j]
        for j in range(len(before)):
            hidden[j] = before[j]

        rate = np.float32(first_rate + (last_rate - first_rate) * run / len(spans))
        end = plan.ends[run % RUNS_PER_PLAN]
        for at in range(start, end, GROUP):
            group = targets[at], targets[at + 1], targets[at + 2], targets[at + 3]
            soon = at + LOOKAHEAD
            one = origin + rows[min(fetched, to_fetch - 1)] * size
            two = origin + rows[min(fetched + 1, to_fetch - 1)] * size
            fetched += 2
            scores = dots(centre, group, size, (targets[soon], targets[soon + 1], one))
            a, b = _judge(scores[0], weights[at], rate), _judge(scores[1], weights[at + 1], rate)
            c = _judge(scores[2], weights[at + 2], rate)
            d = _judge(scores[3], weights[at + 3], rate)
            steps = a[0], b[0], c[0], d[0]
            pull(centre, group, steps, size, (targets[soon + 2], targets[soon + 3], two))
            loss += a[1] + b[1] + c[1] + d[1]
        start = end
        for index in range(fetched, to_fetch):
            prefetch_row(inputs, rows[index])

        # As in fastText, each of a word's rows takes the whole step.
        for index in range(first_row, end_row):
            row = rows[index]
            for j in range(len(before)):
                inputs[row, j] += hidden[j] - before[j]
    return loss
