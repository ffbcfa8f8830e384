"""GloVe with AdaGrad, in batches."""

from collections.abc import Sequence

from torch import Tensor

from embeddings.trainers.gpu.tensors import batches, damping
from embeddings.trainers.kernels.glove import MAX_ERROR
from embeddings.trainers.kernels.sampling import Runs

MAX_LOAD = 0.5  # weights times AdaGrad's rate, on one row in one batch


def train_runs(
    centres: Sequence[Tensor],
    contexts: Sequence[Tensor],
    runs: Runs,
    x_max: float,
    alpha: float,
    rate: float,
) -> float:
    """Each side holds the tensors of the kernel's `Side`."""
    (w, _, w_biases, _), (c, _, c_biases, _) = centres, contexts
    loss = w.new_zeros(()).double()
    for words, others, counts, present, _ in batches(runs, w):
        own, theirs = w[words], c[others]
        fitted = (theirs @ own[:, :, None])[:, :, 0] + w_biases[words, None] + c_biases[others]
        errors = fitted - counts.log()
        weights = present * (counts.clamp(max=x_max) / x_max) ** alpha
        loss += (weights * errors**2).sum() / 2
        slopes = (weights * errors).clamp(-float(MAX_ERROR), float(MAX_ERROR))

        by_centre = words[:, None].expand_as(others)
        steps = _adagrad(centres, by_centre, slopes, theirs.square().mean(2), weights, rate)
        w.index_add_(0, words, (steps[:, None] @ theirs)[:, 0])
        steps = _adagrad(contexts, others, slopes, own.square().mean(1, True), weights, rate)
        c.index_add_(0, others.ravel(), (steps[:, :, None] * own[:, None]).flatten(0, 1))
    return float(loss)


def _adagrad(
    side: Sequence[Tensor],
    rows: Tensor,
    slopes: Tensor,
    sizes: Tensor,
    weights: Tensor,
    rate: float,
) -> Tensor:
    """Step the biases and the sums of squares, and return the vectors' step sizes."""
    _, vector_squares, biases, bias_squares = side

    def steps(squares: Tensor, growth: Tensor, curvatures: Tensor) -> Tensor:
        rates = rate * squares[rows].rsqrt()
        squares.index_add_(0, rows.ravel(), growth.ravel())
        return -slopes * rates * damping(rows, rates * curvatures, len(squares), MAX_LOAD)

    biases.index_add_(0, rows.ravel(), steps(bias_squares, slopes**2, weights).ravel())
    return steps(vector_squares, slopes**2 * sizes, weights)
