"""Drawing an epoch's examples from the arranged runs: subsampling, and a new order."""

import math

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import (
    kernel,
    prefetch_row,
    random_bits,
    shuffle_rows,
    uniform_integer,
)
from embeddings.trainers.kernels.runs import CERTAIN, Runs

LOOKAHEAD = 4  # how many runs ahead examples are prefetched


@kernel
def split_into_chances(
    a: Integers, b: Integers, counts: Integers, keep: Floats
) -> tuple[Integers, Integers]:
    """Turn word2vec's subsampling into a number of repeats of each pair, and each one's chance.

        repeats[i] · chances[i] / CERTAIN = counts[i] · keep[a[i]] · keep[b[i]]

    `keep`, each word's probability of being kept, has shape (words,), and the others (pairs,).
    """
    repeats = np.empty(len(a), np.int32)
    chances = np.empty(len(a), np.int32)
    for i in range(len(a)):
        expected = np.float64(counts[i]) * keep[a[i]] * keep[b[i]]
        repeats[i] = math.ceil(expected)
        chances[i] = int(CERTAIN * expected / max(repeats[i], 1))
    return repeats, chances


@kernel
def draw_runs(runs: Runs, by_chance: bool, seed: int) -> Runs:
    """Copy the runs in a random order, so that training reads its examples from first to last.

    If the examples' amounts are chances, only some are kept: the chances are added up from a random
    start, and an example is kept whenever the sum passes a whole number. Empty runs are dropped.
    """
    order = runs.spans.copy()
    shuffle_rows(order, 0, len(order), seed)
    examples = np.empty_like(runs.examples)
    spans = np.empty_like(order)
    kept_runs = 0
    kept = 0
    for run in range(len(order)):
        ahead = min(run + LOOKAHEAD, len(order) - 1)
        prefetch_row(runs.examples, order[ahead, 1])
        prefetch_row(runs.examples, order[ahead, 2] - 1)
        first = kept
        total = uniform_integer(random_bits(seed + 1, run), CERTAIN)
        for example in range(order[run, 1], order[run, 2]):
            # Written whether it is kept or not, since a random branch would be slow.
            examples[kept, 0] = runs.examples[example, 0]
            examples[kept, 1] = runs.examples[example, 1]
            total = total % CERTAIN + (runs.examples[example, 1] if by_chance else CERTAIN)
            kept += total // CERTAIN
        if kept > first:
            spans[kept_runs, 0] = order[run, 0]
            spans[kept_runs, 1] = first
            spans[kept_runs, 2] = kept
            kept_runs += 1
    return Runs(spans[:kept_runs], examples[:kept])
