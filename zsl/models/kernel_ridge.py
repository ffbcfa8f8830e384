"""Ridge regression with a centred Gaussian kernel: exact, or on landmarks if points are many."""

import numpy as np

from zsl.arrays import Floats

BATCH_SIZE = 1024
METRIC_PENALTY = 3.0  # of the linear ridge behind `learn_metric`, in mean variances
METRIC_POWER = 0.2  # 0 would keep distances as they are; 0.5 would measure them after the ridge
METRIC_FLOOR = 0.01  # keeps the directions that the ridge does not use


def learn_metric(points: Floats, targets: Floats) -> Floats:
    """A square matrix that stretches points along the directions that predict the targets."""
    centred = points.astype(np.float64) - points.mean(axis=0)
    scatter = centred.T @ centred
    # Columns that never vary, as those of a space with the weight 0, must change nothing.
    used = max(int(np.count_nonzero(scatter.diagonal())), 1)
    ridge = METRIC_PENALTY * max(scatter.trace() / used, 1e-12)
    weights = np.linalg.solve(scatter + ridge * np.eye(len(scatter)), centred.T @ targets)
    strengths, axes = np.linalg.eigh(weights @ weights.T)
    strengths = np.maximum(strengths, 0) / max(strengths.sum() / used, 1e-12)
    return axes * (strengths + METRIC_FLOOR) ** METRIC_POWER


def gain_for(points: Floats, sharpness: float) -> float:
    """The kernel's gain: `sharpness` over the mean squared distance between the points."""
    return sharpness / max(2 * float(points.var(axis=0).sum()), 1e-12)


def gaussian_kernel(first: Floats, second: Floats, gain: float) -> Floats:
    """exp(-gain·‖a - b‖²) for each row a of `first` and each row b of `second`."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    squared_lengths = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1)
    return np.exp(-gain * np.maximum(squared_lengths - 2 * first @ second.T, 0))


def centre(kernel: Floats, offsets: Floats) -> Floats:
    """Subtract the training points' column means, `offsets`, and then each row's mean."""
    kernel = kernel - offsets
    kernel -= kernel.mean(axis=1, keepdims=True)
    return kernel


def invert(points: Floats, gain: float, penalties: Floats) -> tuple[Floats, Floats]:
    """The kernel's column means, and (K + ridge)⁻¹.

    Each point's ridge is its entry of `penalties` times the mean diagonal of the centred kernel K.
    """
    kernel = gaussian_kernel(points, points, gain)
    offsets = kernel.mean(axis=0)
    kernel = centre(kernel, offsets)
    kernel[np.diag_indices_from(kernel)] += penalties * max(kernel.diagonal().mean(), 1e-12)
    return offsets, np.linalg.inv(kernel).astype(np.float32)


def solve_on_landmarks(
    points: Floats, landmarks: Floats, gain: float, penalties: Floats, targets: Floats
) -> tuple[Floats, Floats]:
    """The kernel's column means, and a row of weights for each landmark (Nyström's method).

    Every point is learned from, but only its kernel with the landmarks is computed.
    """
    batches = [slice(start, start + BATCH_SIZE) for start in range(0, len(points), BATCH_SIZE)]
    offsets = np.zeros(len(landmarks))
    for batch in batches:
        offsets += gaussian_kernel(points[batch], landmarks, gain).sum(axis=0) / len(points)

    system = gaussian_kernel(landmarks, landmarks, gain)
    system = centre(system, system.mean(axis=0))
    mean_diagonal = max(system.diagonal().mean(), 1e-12)
    # Centring and repeated landmarks both make the system singular.
    system[np.diag_indices_from(system)] += 1e-6 * mean_diagonal
    products = np.zeros((len(landmarks), targets.shape[1]))
    for batch in batches:
        scales = (penalties[batch, None] * mean_diagonal) ** -0.5
        kernel = scales * centre(gaussian_kernel(points[batch], landmarks, gain), offsets)
        system += kernel.T @ kernel
        products += kernel.T @ (scales * targets[batch])
    return offsets, np.linalg.solve(system, products).astype(np.float32)
