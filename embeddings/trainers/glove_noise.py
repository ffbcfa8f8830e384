"""Noise pairs for GloVe: random pairs of words, which stand for the pairs that never occur."""

import numpy as np

from embeddings.trainers.kernels.sampling import Runs
from embeddings.trainers.shards import MAX_COUNT

COUNT_SCALE = 100  # one real occurrence counts as much as this many noise pairs


def with_noise_pairs(runs: Runs, seed: int) -> Runs:
    """Follow each example with a noise pair of the same centre word and a random context.

    Counts are whole numbers, so a noise pair gets the count 1 and the real counts are multiplied
    by COUNT_SCALE. The contexts are drawn from `runs`, so they belong to no other thread.
    """
    contexts = runs.examples[:, 0]
    counts = runs.examples[:, 1]
    examples = np.empty((2 * len(contexts), 2), np.int32)
    real = examples[0::2]
    real[:, 0] = contexts
    real[:, 1] = np.minimum(counts, MAX_COUNT // COUNT_SCALE) * COUNT_SCALE
    noise = examples[1::2]
    noise[:, 0] = np.random.default_rng(seed).choice(contexts, len(contexts))
    noise[:, 1] = 1

    spans = runs.spans.copy()
    spans[:, 1:] *= 2  # each run's start and end
    return Runs(spans, examples)
