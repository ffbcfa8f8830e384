"""Listing skip-gram's targets ahead of time, so that their rows can be prefetched.

A target is an output row that a centre word is scored against: a context word or a noise word.
"""

from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.noise import Noise, draw_word
from embeddings.trainers.kernels.primitives import inlined, random_bits
from embeddings.trainers.kernels.sampling import Runs

RUNS_PER_BUFFER = 64
RUNS_PER_NOISE_POOL = 8  # these runs share their noise words, which then stay in the cache
TARGETS_PER_STEP = 4
LOOKAHEAD = 8  # how many targets ahead rows are prefetched


class TargetBuffer(NamedTuple):
    """The targets of `RUNS_PER_BUFFER` runs in order, each run padded to whole steps."""

    addresses: Integers  # (capacity,): where each target's output row lies in memory
    weights: Floats  # (capacity,): 1 for a context, negative for noise, 0 for padding
    run_ends: Integers  # (RUNS_PER_BUFFER,): where each run's targets end
    noise_pool: Integers  # the addresses of the noise words in use


def allocate_targets(outputs: Floats, runs: Runs, noise: Noise) -> TargetBuffer:
    """Make a buffer with room for the longest runs."""
    longest = runs.longest
    capacity = RUNS_PER_BUFFER * (longest * (noise.draws + 1) + TARGETS_PER_STEP) + LOOKAHEAD
    return TargetBuffer(
        addresses=np.full(capacity, outputs.ctypes.data),
        weights=np.zeros(capacity, np.float32),
        run_ends=np.zeros(RUNS_PER_BUFFER, np.int64),
        noise_pool=np.zeros(longest * noise.draws, np.int64),
    )


@inlined
def fill_targets(
    buffer: TargetBuffer, outputs: Floats, runs: Runs, first_run: int, noise: Noise, seed: int
) -> None:
    """List the targets of the runs from `first_run` on: each context, then its noise words.

    `outputs` has shape (words, width); only the addresses of its rows are read.
    """
    addresses, weights, run_ends, noise_pool = buffer
    spans, examples = runs
    probabilities, noise_words, draws, noise_weight = noise
    outputs_address = np.intp(outputs.ctypes.data)
    row_bytes = outputs.strides[0]
    position = 0
    next_noise = 0
    for run in range(first_run, min(first_run + RUNS_PER_BUFFER, len(spans))):
        if run % RUNS_PER_NOISE_POOL == 0:
            for slot in range(len(noise_pool)):
                bits = random_bits(seed + 3, run * len(noise_pool) + slot)
                word = draw_word(probabilities, noise_words, bits)
                noise_pool[slot] = outputs_address + word * row_bytes
        for example in range(spans[run, 1], spans[run, 2]):
            addresses[position] = outputs_address + examples[example, 0] * row_bytes
            weights[position] = 1
            position += 1
            for _ in range(draws):
                addresses[position] = noise_pool[next_noise]
                weights[position] = -noise_weight
                position += 1
                next_noise += 1
                if next_noise >= len(noise_pool):
                    next_noise = 0
        while position % TARGETS_PER_STEP != 0:
            addresses[position] = addresses[position - 1]
            weights[position] = 0
            position += 1
        run_ends[run - first_run] = position
