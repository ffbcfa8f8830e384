"""Temperature scaling (Guo et al., 2017), which turns a model's scores into confidences."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zsl.arrays import Floats, Integers

CALIBRATION = "calibration.json"
SEARCH_WIDTH = 10  # in natural logarithms, either side of the scores' own spread


def confidences(scores: Floats, temperature: float) -> Floats:
    """The probability of each class, from scores whose last axis is the classes."""
    return np.exp(_log_confidences(scores, temperature))


def fit_temperature(folds: Sequence[tuple[Floats, Integers]]) -> float:
    """The temperature with the least cross-entropy. A fold is its scores and its true columns."""
    from scipy.optimize import minimize_scalar

    images = sum(len(labels) for _, labels in folds)
    # Platt's smoothing: without it, a few images that are all right would give certainty.
    smoothing = 1 / (images + 2)

    def loss(log_temperature: float) -> float:
        total = 0.0
        for scores, labels in folds:
            logs = _log_confidences(scores, np.exp(log_temperature))
            total -= (1 - smoothing) * logs[np.arange(len(labels)), labels].sum()
            total -= smoothing * logs.mean(axis=1).sum()
        return total / images

    spread = float(np.mean([scores.std(axis=1).mean() for scores, _ in folds]))
    middle = np.log(spread or 1)
    bounds = (middle - SEARCH_WIDTH, middle + SEARCH_WIDTH)
    return float(np.exp(minimize_scalar(loss, bounds=bounds, method="bounded").x))


def save_temperature(folder: Path, temperature: float) -> None:
    """Write the temperature into a model folder."""
    (folder / CALIBRATION).write_text(json.dumps({"temperature": temperature}))


def load_temperature(folder: Path) -> float | None:
    """A model folder's temperature, or None if the model is not calibrated."""
    path = folder / CALIBRATION
    if not path.is_file():
        return None
    return float(json.loads(path.read_text())["temperature"])


def _log_confidences(scores: Floats, temperature: float) -> Floats:
    from scipy.special import log_softmax

    logs: Floats = log_softmax(scores.astype(np.float64) / temperature, axis=-1)
    return logs
