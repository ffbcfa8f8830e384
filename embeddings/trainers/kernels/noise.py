"""Drawing noise words for negative sampling in constant time, by Walker's alias method."""

from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import inlined, kernel, uniform_float, uniform_integer


class Noise(NamedTuple):
    """The noise distribution, as the arrays of `alias_table`, and how much of it to use."""

    probabilities: Floats
    words: Integers
    negatives: int  # how many noise words each example stands against
    draws: int  # how many are drawn for it, 1 or 3, and weighted to stand for `negatives`


@kernel
def alias_table(words: Integers, weights: Floats) -> tuple[Floats, Integers]:
    """Build the table that draws `words[i]` with probability weights[i] / Σ weights.

    `words` and `weights` have shape (n,). Returns `probabilities` (n,) and `table` (n, 2):
    slot i gives table[i, 0] with probability probabilities[i], and otherwise table[i, 1].
    """
    probabilities = weights * (len(weights) / weights.sum())
    table = np.stack((words, words), axis=1)
    underfull = list(np.flatnonzero(probabilities < 1))
    overfull = list(np.flatnonzero(probabilities >= 1))
    while underfull and overfull:
        slot = underfull.pop()
        alias = overfull[-1]
        table[slot, 1] = words[alias]
        probabilities[alias] -= 1 - probabilities[slot]
        if probabilities[alias] < 1:
            underfull.append(overfull.pop())
    return probabilities.astype(np.float32), table


@inlined
def draw_word(probabilities: Floats, table: Integers, bits: np.uint64) -> np.int64:
    """Draw one word from the arrays of `alias_table`, given 64 random bits."""
    slot = uniform_integer(bits, len(probabilities))
    column = 0 if uniform_float(bits) < probabilities[slot] else 1
    return table[slot, column]
