"""GloVe's weighted least squares, with AdaGrad."""

import math
from typing import NamedTuple

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers.kernels.primitives import kernel, prefetch_row
from embeddings.trainers.kernels.sampling import Runs

MAX_ERROR = np.float32(100)


class Side(NamedTuple):
    """The centre or the context parameters, each with its running sum of squared gradients."""

    vectors: Floats
    vector_squares: Floats
    biases: Floats
    bias_squares: Floats


@kernel
def train_runs(
    centres: Side, contexts: Side, runs: Runs, x_max: float, alpha: float, rate: np.float32
) -> float:
    """Train on every run and return the summed loss."""
    w, w_squares, w_bias, w_bias_squares = centres
    c, c_squares, c_bias, c_bias_squares = contexts
    spans, examples = runs
    loss = 0.0
    for run in range(len(spans)):
        centre, start, end = np.uint32(spans[run, 0]), spans[run, 1], spans[run, 2]
        for example in range(start, end):
            if example + 1 < end:
                prefetch_row(c, examples[example + 1, 0])
            context, count = np.uint32(examples[example, 0]), np.float32(examples[example, 1])
            error = w_bias[centre] + c_bias[context] - math.log(count)
            w_length, c_length = np.float32(0), np.float32(0)
            for j in range(w.shape[1]):
                error += w[centre, j] * c[context, j]
                w_length += w[centre, j] * w[centre, j]
                c_length += c[context, j] * c[context, j]
            weighted = np.float32((min(float(count), x_max) / x_max) ** alpha) * error
            loss += 0.5 * weighted * error

            weighted = min(max(weighted, -MAX_ERROR), MAX_ERROR)
            w_step = rate * weighted / math.sqrt(w_squares[centre])
            c_step = rate * weighted / math.sqrt(c_squares[context])
            for j in range(w.shape[1]):
                old = w[centre, j]
                w[centre, j] = old - w_step * c[context, j]
                c[context, j] -= c_step * old
            w_squares[centre] += weighted * weighted * c_length / w.shape[1]
            c_squares[context] += weighted * weighted * w_length / w.shape[1]
            w_bias[centre] -= rate * weighted / math.sqrt(w_bias_squares[centre])
            c_bias[context] -= rate * weighted / math.sqrt(c_bias_squares[context])
            w_bias_squares[centre] += weighted * weighted
            c_bias_squares[context] += weighted * weighted
    return loss
