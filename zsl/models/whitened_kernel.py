"""The model `best`: kernel ridge from prototypes to class means, in a whitened feature space."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats, normalise_rows, power_normalise
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.models import kernel_ridge
from zsl.models.base import Model, ParamGrid, Scorer

MAX_CLASSES = 50_000
LANDMARKS = 5_000  # an exact kernel takes the classes' square in memory, and their cube in time
MAX_IMAGES_FOR_COVARIANCE = 50_000
IMAGES_WORTH_HALF = 3  # a class mean of so few images is twice as noisy as an exact one
METRIC_SHRINKAGE = 3.0  # one metric serves the whole grid
HUBNESS = 0.25
HUB_NEIGHBOURS = 5
EMPHASIS_GAIN = 0.5  # points; a smaller gain on validation classes comes and goes with the folds
ATTRIBUTE_POWER = 0.7
MIN_ATTRIBUTES = 16  # with fewer, a prototype's distance from the centre is too much to lose


@dataclass(kw_only=True)
class WhitenedKernelRidge(Model):
    """Kernel ridge predicts a class's whitened mean from its prototype; images match by cosine.

        k(s) = exp(-gain·‖(s - S)·metric‖²), centred as by scikit-learn's `KernelCenterer`
        m(s) = k(s)·(K + ridge)⁻¹·M
        score(x, s) = whiten(√x - centre)·m(s) / ‖m(s)‖, over an image's usual whitened length

    s is a prototype and x an image's features. S holds the seen prototypes, K = k(S), and M the
    seen classes' whitened means at length 1. Whitening adds `shrinkage` times the mean variance
    to each variance, and then weighs each feature by its remaining variance to the power
    `emphasis`. The gain is `sharpness` over the mean squared distance within S. The ridge is
    `penalty` times K's mean diagonal, and is larger for a class of few images. If each seen class
    has one image, a class's scores lose a share of the highest that those images get.

    Prototypes without a negative value are taken for attributes; see `attribute_directions`.
    """

    REVISION: ClassVar[int] = 4
    GRID: ClassVar[ParamGrid] = {
        "shrinkage": [1.0, 3.0, 10.0],
        "emphasis": [0.0, 0.5],
        "sharpness": [0.25, 1.0, 2.5],
        "penalty": [0.1, 0.3, 1.0, 3.0],
    }
    VALIDATION_FOLDS: ClassVar[int] = 5
    MIN_FOLDS: ClassVar[int] = 3
    MIN_VALIDATION_IMAGES: ClassVar[int] = 1_000
    MAX_CLASSES_IN_SEARCH: ClassVar[int | None] = 2_000

    shrinkage: float = 3.0
    emphasis: float = 0.0
    sharpness: float = 1.0
    penalty: float = 1.0
    # S·metric, or only its landmarks: (points, prototype dim)
    seen_: Floats = field(init=False, repr=False, compare=False)
    # One number, which scikit-learn's RBF kernel calls gamma
    gain_: float = field(init=False, repr=False, compare=False)
    # The column means of the kernel before centring: (points,)
    offsets_: Floats = field(init=False, repr=False, compare=False)
    # (K + ridge)⁻¹: (points, points). Landmarks need none.
    inverse_: Floats | None = field(default=None, init=False, repr=False, compare=False)
    # The mean of the class means: (feature dim,)
    centre_: Floats = field(init=False, repr=False, compare=False)
    # M, or the landmarks' weights: (points, feature dim)
    means_: Floats = field(init=False, repr=False, compare=False)
    # `means_` times the whitening, so that scoring need not whiten images: (points, feature dim)
    classifiers_: Floats = field(init=False, repr=False, compare=False)
    # A model saved by an earlier revision may lack any of the rest.
    # (prototype dim, prototype dim)
    metric_: Floats | None = field(default=None, init=False, repr=False, compare=False)
    # Each class's only image, around the centre: (seen classes, feature dim)
    seen_images_: Floats | None = field(default=None, init=False, repr=False, compare=False)
    # Only if the prototypes are attributes: (prototype dim,)
    attribute_centre_: Floats | None = field(default=None, init=False, repr=False, compare=False)

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        for name in self.learned():  # not every fit sets all of them
            delattr(self, name)
        return self.fit_with(Solver(Targets(samples), prototypes.vectors))

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        solver = Solver(Targets(samples), prototypes.vectors)
        for candidate in self._candidates(*self.GRID):
            yield candidate.fit_with(solver)

    def required_gain(self) -> float:
        return EMPHASIS_GAIN if self.emphasis else 0

    def scorer(self, prototypes: Prototypes) -> Scorer:
        step = kernel_ridge.BATCH_SIZE
        batches = np.split(prototypes.vectors, range(step, len(prototypes), step))
        by_batch = [self._mixtures(batch) @ self.classifiers_ for batch in batches]
        hubness = np.concatenate([self._hubness(directions) for directions in by_batch])
        directions = np.concatenate(by_batch)
        return lambda features: (power_normalise(features) - self.centre_) @ directions.T - hubness

    def _mixtures(self, vectors: Floats) -> Floats:
        """For each prototype, the weights of `classifiers_` that give its predicted classifier."""
        if self.attribute_centre_ is not None:
            vectors = attribute_directions(vectors, self.attribute_centre_)
        if self.metric_ is not None:
            vectors = vectors @ self.metric_
        kernel = kernel_ridge.gaussian_kernel(vectors, self.seen_, self.gain_)
        mixtures: Floats = kernel_ridge.centre(kernel, self.offsets_).astype(np.float32)
        if self.inverse_ is not None:
            mixtures = mixtures @ self.inverse_
        lengths = np.linalg.norm(mixtures @ self.means_, axis=1, keepdims=True)
        return mixtures / np.maximum(lengths, 1e-12)

    def _hubness(self, directions: Floats) -> Floats:
        """What each class's scores lose, since a class close to seen ones attracts too much."""
        if self.seen_images_ is None:
            return np.zeros(len(directions), np.float32)
        scores = np.sort(directions @ self.seen_images_.T, axis=1)
        return HUBNESS * scores[:, -HUB_NEIGHBOURS:].mean(axis=1)

    def fit_with(self, solver: "Solver") -> Self:
        """Fit from halves that other fits may share."""
        self.centre_ = solver.targets.centre
        if solver.targets.one_image_each:  # only then do the class means look like test images
            self.seen_images_ = solver.targets.means
        if solver.attribute_centre is not None:
            self.attribute_centre_ = solver.attribute_centre
        self.metric_ = solver.metric
        self.gain_ = kernel_ridge.gain_for(solver.seen, self.sharpness)
        means, classifiers = solver.targets.whitened(self.shrinkage, self.emphasis)
        if len(solver.seen) <= LANDMARKS:
            self.seen_ = solver.seen
            self.offsets_, self.inverse_ = solver.invert_kernel(self.gain_, self.penalty)
            self.means_, self.classifiers_ = means, classifiers
            return self

        self.seen_ = solver.seen[np.arange(LANDMARKS) * len(solver.seen) // LANDMARKS]
        targets = np.hstack([means, classifiers])
        self.offsets_, weights = kernel_ridge.solve_on_landmarks(
            solver.seen, self.seen_, self.gain_, self.penalty * solver.targets.noise, targets
        )
        self.means_, self.classifiers_ = np.hsplit(weights, 2)
        return self


class Targets:
    """The features' half of a fit. Each result is cached, since many points of the grid share it.

    `row_share` is the weight of a class's row in the classifier against its photos' mean.
    """

    def __init__(self, samples: Samples, row_share: float | None = None) -> None:
        if samples.classes > MAX_CLASSES:
            raise DatasetError(f"best takes up to {MAX_CLASSES:,} seen classes; try ridge-s2v")
        self.centre, self.means, covariance = _moments(samples)
        self.one_image_each = samples.counts.max() <= 1
        noise = 1 + IMAGES_WORTH_HALF / np.maximum(samples.counts, 1e-3)
        rows = samples.classifier_rows
        if row_share is not None and rows is not None:
            shares = np.where(samples.counts > 0, row_share, 1) * rows.any(axis=1)
            if shares.any():
                photos = normalise_rows(self.means) * (1 - shares[:, None])
                self.means = normalise_rows(photos + rows * shares[:, None]).astype(np.float32)
                # The backbone's own classes vary along their rows, and new classes do not.
                covariance = self.means.T @ self.means / len(self.means)
                self.one_image_each = False
                noise = 1 + (noise - 1) * (1 - shares) ** 2
        self.noise = noise / noise.mean()
        variances, self._axes = np.linalg.eigh(covariance)
        self._variances = np.maximum(variances, 0)
        self._whitened: dict[tuple[float, float], tuple[Floats, Floats]] = {}

    def whitened(self, shrinkage: float, emphasis: float) -> tuple[Floats, Floats]:
        """M, and M times the whitening."""
        if (shrinkage, emphasis) not in self._whitened:
            axes = self._axes
            scales = (self._variances + shrinkage * max(self._variances.mean(), 1e-12)) ** -0.5

            def whiten(rows: Floats) -> Floats:
                """ZCA whitening, which turns back to the features' own axes."""
                return (rows @ axes * scales) @ axes.T

            remaining_variances = axes**2 @ (self._variances * scales**2)
            weights = remaining_variances**emphasis
            means = normalise_rows(whiten(self.means) * weights)
            # Divided by an image's usual whitened length, scores are about cosines.
            usual_length = max(np.sqrt(remaining_variances @ weights**2), 1e-12)
            self._whitened[shrinkage, emphasis] = means, whiten(means * weights) / usual_length
        return self._whitened[shrinkage, emphasis]


class Solver:
    """The prototypes' half of a fit."""

    def __init__(self, targets: Targets, vectors: Floats) -> None:
        self.targets = targets
        self._inverted: dict[tuple[float, float], tuple[Floats, Floats]] = {}
        self.attribute_centre: Floats | None = None
        if vectors.min() >= 0 and vectors.shape[1] >= MIN_ATTRIBUTES:
            self.attribute_centre = power_normalise(vectors, ATTRIBUTE_POWER).mean(axis=0)
            vectors = attribute_directions(vectors, self.attribute_centre)
        means, _ = targets.whitened(METRIC_SHRINKAGE, emphasis=0)
        self.metric = kernel_ridge.learn_metric(vectors, means)
        self.seen = vectors @ self.metric

    def invert_kernel(self, gain: float, penalty: float) -> tuple[Floats, Floats]:
        """The model's `offsets_` and `inverse_`."""
        if (gain, penalty) not in self._inverted:
            penalties = penalty * self.targets.noise
            self._inverted[gain, penalty] = kernel_ridge.invert(self.seen, gain, penalties)
        return self._inverted[gain, penalty]


def attribute_directions(vectors: Floats, centre: Floats) -> Floats:
    """How each class differs from the usual one, at length 1. The power raises faint attributes."""
    return normalise_rows(power_normalise(vectors, ATTRIBUTE_POWER) - centre)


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
    within *= stride / max(len(samples) - int(np.count_nonzero(samples.counts)), 1)
    centre = means[samples.counts > 0].mean(axis=0)
    means -= centre
    between = means.T @ means / len(means)
    return centre, means, within + between
