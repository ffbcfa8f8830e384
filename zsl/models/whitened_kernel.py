"""The model `best`: kernel ridge from prototypes to class means, in a whitened feature space."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats, unit_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.models.base import Model, Scorer

MAX_CLASSES = 10_000  # the kernel takes their square in memory, and their cube in time
MAX_IMAGES_FOR_COVARIANCE = 50_000
IMAGES_WORTH_HALF = 3  # a class mean of so few images is twice as noisy as an exact one


@dataclass(kw_only=True)
class WhitenedKernelRidge(Model):
    """`shrinkage` is in mean variances, and `sharpness` in inverse mean squared distances."""

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "shrinkage": [1.0, 3.0, 10.0],
        "sharpness": [0.25, 1.0, 2.5],
        "penalty": [0.1, 0.3, 1.0, 3.0],
    }
    VALIDATION_FOLDS: ClassVar[int] = 5

    shrinkage: float = 3.0
    sharpness: float = 1.0
    penalty: float = 1.0
    seen_: Floats = field(init=False, repr=False, compare=False)
    gain_: Floats = field(init=False, repr=False, compare=False)  # of a squared distance
    offsets_: Floats = field(init=False, repr=False, compare=False)
    inverse_: Floats = field(init=False, repr=False, compare=False)
    centre_: Floats = field(init=False, repr=False, compare=False)
    means_: Floats = field(init=False, repr=False, compare=False)  # whitened
    classifiers_: Floats = field(init=False, repr=False, compare=False)  # those, as seen by images

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return next(self._fitted([self], samples, prototypes))

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        return self._fitted(list(self._candidates(*self.GRID)), samples, prototypes)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        kernel = np.exp(-self.gain_ * _squared_distances(prototypes.vectors, self.seen_))
        mixtures = _centred(kernel - self.offsets_).astype(np.float32) @ self.inverse_
        lengths = np.linalg.norm(mixtures @ self.means_, axis=1, keepdims=True)
        directions = mixtures @ self.classifiers_ / np.maximum(lengths, 1e-12)
        return lambda features: (rooted(features) - self.centre_) @ directions.T

    @staticmethod
    def _fitted(models: list[Any], samples: Samples, prototypes: Prototypes) -> Iterator[Any]:
        if len(prototypes) > MAX_CLASSES:
            raise DatasetError(f"best takes up to {MAX_CLASSES:,} seen classes; try ridge-s2v")
        centre, means, covariance = _moments(samples)
        variances, axes = np.linalg.eigh(covariance)
        variances, whitened, inverses = np.maximum(variances, 0), {}, {}
        for shrinkage in {model.shrinkage for model in models}:
            scales = (variances + shrinkage * max(variances.mean(), 1e-12)) ** -0.5
            units = unit_rows(means @ axes * scales)
            # Divided by an image's usual whitened length, scores are about cosines.
            usual = max(np.sqrt(variances @ scales**2), 1e-12)
            whitened[shrinkage] = units, units * scales @ axes.T / usual

        distances = _squared_distances(prototypes.vectors, prototypes.vectors)
        noise = 1 + IMAGES_WORTH_HALF / np.maximum(samples.counts, 1e-3)
        for model in models:
            model.seen_, model.centre_ = prototypes.vectors, centre
            model.means_, model.classifiers_ = whitened[model.shrinkage]
            model.gain_ = model.sharpness / max(distances.mean(), 1e-12)
            kernel = np.exp(-model.gain_ * distances)
            model.offsets_ = kernel.mean(axis=0)
            if (key := (model.sharpness, model.penalty)) not in inverses:
                kernel = _centred(kernel - model.offsets_)
                ridge = model.penalty * max(kernel.diagonal().mean(), 1e-12) * noise / noise.mean()
                inverses[key] = np.linalg.inv(kernel + np.diag(ridge)).astype(np.float32)
            model.inverse_ = inverses[key]
            yield model


def rooted(features: Floats) -> Floats:
    return unit_rows(np.copysign(np.sqrt(np.abs(features)), features))


def _centred(kernel: Floats) -> Floats:
    return kernel - kernel.mean(axis=1, keepdims=True)


def _squared_distances(first: Floats, second: Floats) -> Floats:
    first, second = first.astype(np.float64), second.astype(np.float64)
    return np.maximum((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T, 0)


def _moments(samples: Samples) -> tuple[Floats, Floats, Floats]:
    """The centre, the class means around it, and the covariance within plus between classes."""
    means = np.zeros((samples.classes, samples.dim), np.float32)
    for features, labels in samples.batches():
        means += samples.by_class(rooted(features), labels)
    means /= np.maximum(samples.counts, 1)[:, None]

    every = len(samples) // MAX_IMAGES_FOR_COVARIANCE + 1
    within = np.zeros((samples.dim, samples.dim), np.float32)
    for features, labels in samples.where(np.arange(len(samples)) % every == 0).batches():
        residuals = rooted(features) - means[labels]
        within += residuals.T @ residuals
    within *= every / max(len(samples) - samples.classes, 1)
    centre = means.mean(axis=0)
    means -= centre
    return centre, means, within + means.T @ means / len(means)
