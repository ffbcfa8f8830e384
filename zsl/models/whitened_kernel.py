"""The model `best`: kernel ridge from prototypes to class means, in a whitened feature space."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.models.base import Model, ParamGrid, Scorer

MAX_CLASSES = 10_000  # the kernel takes their square in memory, and their cube in time
MAX_IMAGES_FOR_COVARIANCE = 50_000
IMAGES_WORTH_HALF = 3  # a class mean of so few images is twice as noisy as an exact one


@dataclass(kw_only=True)
class WhitenedKernelRidge(Model):
    """Kernel ridge predicts a class's whitened mean from its prototype; images match by cosine.

        k(s) = exp(-gain·‖s - S‖²), centred as by scikit-learn's `KernelCenterer`
        m(s) = k(s)·(K + ridge)⁻¹·M
        score(x, s) = whiten(√x - centre)·m(s) / ‖m(s)‖, over an image's usual whitened length

    s is a prototype and x an image's features. S holds the seen prototypes, K = k(S), and M the
    seen classes' whitened means at length 1. Whitening adds `shrinkage` times the mean variance
    to each variance. The gain is `sharpness` over the mean squared distance within S. The ridge
    is `penalty` times K's mean diagonal, and is larger for a class of few images.
    """

    GRID: ClassVar[ParamGrid] = {
        "shrinkage": [1.0, 3.0, 10.0],
        "sharpness": [0.25, 1.0, 2.5],
        "penalty": [0.1, 0.3, 1.0, 3.0],
    }
    VALIDATION_FOLDS: ClassVar[int] = 5

    shrinkage: float = 3.0
    sharpness: float = 1.0
    penalty: float = 1.0
    # S: (seen classes, prototype dim)
    seen_: Floats = field(init=False, repr=False, compare=False)
    # One number, which scikit-learn's RBF kernel calls gamma
    gain_: float = field(init=False, repr=False, compare=False)
    # The column means of the kernel before centring: (seen classes,)
    offsets_: Floats = field(init=False, repr=False, compare=False)
    # (K + ridge)⁻¹: (seen classes, seen classes)
    inverse_: Floats = field(init=False, repr=False, compare=False)
    # The mean of the class means: (feature dim,)
    centre_: Floats = field(init=False, repr=False, compare=False)
    # M: (seen classes, feature dim)
    means_: Floats = field(init=False, repr=False, compare=False)
    # M times the whitening, so that scoring need not whiten images: (seen classes, feature dim)
    classifiers_: Floats = field(init=False, repr=False, compare=False)

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return self._fit_with(_Solver(samples, prototypes))

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        solver = _Solver(samples, prototypes)
        for candidate in self._candidates(*self.GRID):
            yield candidate._fit_with(solver)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        kernel = np.exp(-self.gain_ * _squared_distances(prototypes.vectors, self.seen_))
        mixtures = _centre_rows(kernel - self.offsets_).astype(np.float32) @ self.inverse_
        lengths = np.linalg.norm(mixtures @ self.means_, axis=1, keepdims=True)
        directions = mixtures @ self.classifiers_ / np.maximum(lengths, 1e-12)
        return lambda features: (power_normalise(features) - self.centre_) @ directions.T

    def _fit_with(self, solver: "_Solver") -> Self:
        self.seen_ = solver.seen
        self.centre_ = solver.centre
        self.means_, self.classifiers_ = solver.whiten_means(self.shrinkage)
        self.gain_, self.offsets_, self.inverse_ = solver.invert_kernel(
            self.sharpness, self.penalty
        )
        return self


class _Solver:
    """The two halves of a fit. Each result is cached, since many points of the grid share it."""

    def __init__(self, samples: Samples, prototypes: Prototypes) -> None:
        if len(prototypes) > MAX_CLASSES:
            raise DatasetError(f"best takes up to {MAX_CLASSES:,} seen classes; try ridge-s2v")
        self.seen = prototypes.vectors
        self.centre, self._means, covariance = _moments(samples)
        variances, self._axes = np.linalg.eigh(covariance)
        self._variances = np.maximum(variances, 0)
        self._distances = _squared_distances(self.seen, self.seen)
        self._noise = 1 + IMAGES_WORTH_HALF / np.maximum(samples.counts, 1e-3)
        self._whitened: dict[float, tuple[Floats, Floats]] = {}
        self._inverted: dict[tuple[float, float], tuple[float, Floats, Floats]] = {}

    def whiten_means(self, shrinkage: float) -> tuple[Floats, Floats]:
        """The model's `means_` and `classifiers_`."""
        if shrinkage not in self._whitened:
            scales = (self._variances + shrinkage * max(self._variances.mean(), 1e-12)) ** -0.5
            means = normalise_rows(self._means @ self._axes * scales)
            # Divided by an image's usual whitened length, scores are about cosines.
            usual_length = max(np.sqrt(self._variances @ scales**2), 1e-12)
            classifiers = (means * scales) @ self._axes.T / usual_length
            self._whitened[shrinkage] = means, classifiers
        return self._whitened[shrinkage]

    def invert_kernel(self, sharpness: float, penalty: float) -> tuple[float, Floats, Floats]:
        """The model's `gain_`, `offsets_` and `inverse_`."""
        if (sharpness, penalty) not in self._inverted:
            gain = sharpness / max(self._distances.mean(), 1e-12)
            kernel = np.exp(-gain * self._distances)
            offsets = kernel.mean(axis=0)
            kernel = _centre_rows(kernel - offsets)
            mean_diagonal = max(kernel.diagonal().mean(), 1e-12)
            ridge = penalty * mean_diagonal * self._noise / self._noise.mean()
            inverse = np.linalg.inv(kernel + np.diag(ridge)).astype(np.float32)
            self._inverted[sharpness, penalty] = gain, offsets, inverse
        return self._inverted[sharpness, penalty]


def power_normalise(features: Floats) -> Floats:
    """Power normalisation: each feature's signed square root, with rows scaled to length 1."""
    return normalise_rows(np.copysign(np.sqrt(np.abs(features)), features))


def _centre_rows(kernel: Floats) -> Floats:
    return kernel - kernel.mean(axis=1, keepdims=True)


def _squared_distances(first: Floats, second: Floats) -> Floats:
    first, second = first.astype(np.float64), second.astype(np.float64)
    squared_lengths = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1)
    return np.maximum(squared_lengths - 2 * first @ second.T, 0)


def _moments(samples: Samples) -> tuple[Floats, Floats, Floats]:
    """The centre, the class means around it, and the covariance within plus between classes."""
    means = np.zeros((samples.classes, samples.dim), np.float32)
    for features, labels in samples.batches():
        means += samples.sum_by_class(power_normalise(features), labels)
    means /= np.maximum(samples.counts, 1)[:, None]

    stride = len(samples) // MAX_IMAGES_FOR_COVARIANCE + 1
    within = np.zeros((samples.dim, samples.dim), np.float32)
    subsample = samples.where(np.arange(len(samples)) % stride == 0)
    for features, labels in subsample.batches():
        residuals = power_normalise(features) - means[labels]
        within += residuals.T @ residuals
    within *= stride / max(len(samples) - samples.classes, 1)
    centre = means.mean(axis=0)
    means -= centre
    between = means.T @ means / len(means)
    return centre, means, within + between
