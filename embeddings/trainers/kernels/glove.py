"""GloVe's weighted least squares, with AdaGrad.

Each word has one set of parameters as a centre word, and another as a context word.
"""

import math
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers.kernels.primitives import kernel, prefetch_row
from embeddings.trainers.kernels.sampling import Runs

MAX_ERROR = np.float32(100)  # the weighted error is clipped to this


class Parameters(NamedTuple):
    """The centre or the context parameters, each with its running sum of squared gradients."""

    vectors: Floats  # (words, width)
    vector_squares: Floats  # (words,)
    biases: Floats  # (words,)
    bias_squares: Floats  # (words,)


@kernel
def train_runs(
    centres: Parameters,
    contexts: Parameters,
    runs: Runs,
    x_max: float,
    alpha: float,
    rate: np.float32,
) -> float:
    """Take one AdaGrad step per example, and return the summed loss.

    For a centre word i and a context word k that occur together `count` times:

        error              = dot(w[i], c[k]) + w_bias[i] + c_bias[k] - log(count)
        gradient           = min(count / x_max, 1) ** alpha · error
        loss              += gradient · error / 2
        w[i]              -= rate · gradient · c[k] / sqrt(w_squares[i])
        w_squares[i]      += mean((gradient · c[k])²)
        w_bias[i]         -= rate · gradient / sqrt(w_bias_squares[i])
        w_bias_squares[i] += gradient²

    The context's parameters are updated likewise. `w` and `c` have shape (words, width), where
    width is the dimension padded to whole cache lines; the others have shape (words,).
    """
    w, w_squares, w_bias, w_bias_squares = centres
    c, c_squares, c_bias, c_bias_squares = contexts
    spans, examples = runs
    loss = 0.0
    for run in range(len(spans)):
        centre = np.uint32(spans[run, 0])
        start, end = spans[run, 1], spans[run, 2]
        for example in range(start, end):
            if example + 1 < end:
                prefetch_row(c, examples[example + 1, 0])
            context = np.uint32(examples[example, 0])
            count = np.float32(examples[example, 1])

            error = w_bias[centre] + c_bias[context] - math.log(count)
            w_norm_squared = np.float32(0)
            c_norm_squared = np.float32(0)
            for j in range(w.shape[1]):
                error += w[centre, j] * c[context, j]
                w_norm_squared += w[centre, j] * w[centre, j]
                c_norm_squared += c[context, j] * c[context, j]
            weight = np.float32((min(float(count), x_max) / x_max) ** alpha)
            gradient = weight * error
            loss += 0.5 * gradient * error

            gradient = min(max(gradient, -MAX_ERROR), MAX_ERROR)
            w_step = rate * gradient / math.sqrt(w_squares[centre])
            c_step = rate * gradient / math.sqrt(c_squares[context])
            for j in range(w.shape[1]):
                old_w = w[centre, j]
                w[centre, j] = old_w - w_step * c[context, j]
                c[context, j] -= c_step * old_w
            w_squares[centre] += gradient * gradient * c_norm_squared / w.shape[1]
            c_squares[context] += gradient * gradient * w_norm_squared / w.shape[1]

            w_bias[centre] -= rate * gradient / math.sqrt(w_bias_squares[centre])
            c_bias[context] -= rate * gradient / math.sqrt(c_bias_squares[context])
            w_bias_squares[centre] += gradient * gradient
            c_bias_squares[context] += gradient * gradient
    return loss
