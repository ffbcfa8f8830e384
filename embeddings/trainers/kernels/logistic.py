"""The logistic loss of 16 scores at once, and its gradient.

Whether LLVM turns so short a loop into vector instructions depends on the processor, and calls to
`exp` and `log` would prevent it. So polynomials are emitted here, lane by lane.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from embeddings.trainers.kernels.lanes import Lanes

MAX_MARGIN = 20
MAX_NOISE_STEP = 0.15  # a noise word stands for several, so its step could overshoot
MAX_CHUNK_STEP = 0.5  # twice this let words diverge whose contexts all lie close together


def _logistic(margins: Lanes) -> tuple[Lanes, Lanes]:
    """sigmoid(-margin) and log(1 + exp(-margin)), within 0.3% of the larger of it and 0.01."""
    x = abs(margins).minimum(MAX_MARGIN) * (1 / 64)
    small = x * x * 0.5 - x + 1
    for _ in range(6):
        small = small * small  # exp(-|margin|) is exp(-x) to the power 64
    z = small / (small + 2)
    log1p = z * (z * z * (z * z * (2 / 5) + 2 / 3) + 2)
    sigmoids = margins.if_positive(small, 1) / (small + 1)
    return sigmoids, log1p + margins.if_positive(0, abs(margins))


@intrinsic
def logistic_steps(typing_context: Any, chunk: Any, rate: Any, word_rate: Any) -> Any:
    """Write the steps of `skipgram._train_runs` for a chunk of targets, and return their loss.

    `chunk` holds the addresses of five arrays of 16 float32 numbers. The scores, weights and word
    rates are read, and the hidden and target steps are written.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chunk, rate, word_rate = arguments
        addresses = [builder.extract_value(chunk, index) for index in range(5)]
        scores, weights, word_rates = (Lanes.load(builder, each) for each in addresses[:3])

        sigmoids, losses = _logistic(weights.if_positive(scores, scores * -1))
        steps = weights * sigmoids * Lanes.filled(builder, rate)
        hidden_steps = (steps * Lanes.filled(builder, word_rate)).maximum(-MAX_NOISE_STEP)
        total = Lanes.filled(builder, abs(hidden_steps).sum())
        (hidden_steps * MAX_CHUNK_STEP / total.maximum(MAX_CHUNK_STEP)).store(addresses[3])
        (steps * word_rates).maximum(-MAX_NOISE_STEP).store(addresses[4])
        return (abs(weights) * losses).sum()

    return types.float32(chunk, rate, word_rate), generate
