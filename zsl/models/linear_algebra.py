"""Distances and ridge regression, which several models share."""

from collections.abc import Callable

from zsl.arrays import Floats


def euclidean_scores(points: Floats, targets: Floats) -> Floats:
    """Scores (points, targets) that rank the targets by distance from a point, nearest highest.

    p·t - ‖t‖²/2 differs from -‖p - t‖²/2 only by a constant for each point p.
    """
    return points @ targets.T - 0.5 * (targets**2).sum(axis=1)


def ridge_path(svd: tuple[Floats, Floats, Floats], targets: Floats) -> Callable[[float], Floats]:
    """A function from a penalty to the W that minimises ‖AW - targets‖² + penalty·‖W‖².

    `svd` is the thin SVD of A (rows, inputs). `targets` is (rows, outputs), W (inputs, outputs).
    """
    left, singular_values, right = svd
    projected_targets = left.T @ targets

    def weights(penalty: float) -> Floats:
        factors = singular_values / (singular_values**2 + penalty)
        return (right.T * factors) @ projected_targets

    return weights
