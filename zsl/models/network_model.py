"""The base class of the models that train small networks in a `FeatureSpace`.

A few directions of a backbone's features are much larger than the rest. A network that is trained
on such features learns those directions and little else, and its cost grows with their width.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Floats, Integers, power_normalise
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.devices import pick_device
from zsl.errors import DatasetError
from zsl.models.stepped import Parameters, SteppedModel

if TYPE_CHECKING:
    from torch import Tensor

    from zsl.models.networks import Network, Optimiser

DIMENSIONS = 256
SHRINKAGE = 3.0
MAX_IMAGES = 100_000  # which take 100 MB in 256 dimensions
ROUNDING = 1e-4  # a singular value under this share of the largest counts as 0
TINY = 1e-12
AVERAGE_DECAY = 0.98
MOMENTUM = 0.5


@dataclass(frozen=True)
class FeatureSpace:
    """Maps features x and prototypes s to a few coordinates, whose mean variance is 1.

        x ↦ (√x - feature_centre)·feature_axes
        s ↦ (s - prototype_centre)·prototype_axes

    √x is each feature's signed square root, with the row scaled to length 1. `feature_axes` holds
    the first principal axes of √x, each divided by √(its variance + `SHRINKAGE` times the mean
    variance). `prototype_axes` holds the first principal axes of the seen prototypes, at equal
    lengths. It has none along which they do not vary, since nothing could be learned there.
    """

    feature_centre: Floats  # (feature dim,)
    feature_axes: Floats  # (feature dim, at most DIMENSIONS)
    prototype_centre: Floats  # (prototype dim,)
    prototype_axes: Floats  # (prototype dim, at most DIMENSIONS)

    @classmethod
    def fit(cls, samples: Samples, prototypes: Prototypes) -> Self:
        """The space of these seen images and prototypes."""
        feature_centre, covariance = _centre_and_covariance(samples)
        prototype_centre = prototypes.vectors.mean(axis=0)
        return cls(
            feature_centre=feature_centre.astype(np.float32),
            feature_axes=_whitened_axes(covariance).astype(np.float32),
            prototype_centre=prototype_centre.astype(np.float32),
            prototype_axes=_spanning_axes(prototypes.vectors - prototype_centre).astype(np.float32),
        )

    @classmethod
    def of_model(cls, learned: Mapping[str, Any]) -> Self:
        """The space whose `learned()` is among these attributes of a model."""
        return cls(**{each.name: learned[f"{each.name}_"] for each in fields(cls)})

    def learned(self) -> dict[str, Floats]:
        """Each field under its name plus an underscore, as a model keeps what it has learned."""
        return {f"{name}_": value for name, value in vars(self).items()}

    def features(self, features: Floats) -> Floats:
        """Images in this space, one in each row."""
        return (power_normalise(features) - self.feature_centre) @ self.feature_axes

    def prototypes(self, vectors: Floats) -> Floats:
        """Prototypes in this space, one in each row."""
        return (vectors.astype(np.float32) - self.prototype_centre) @ self.prototype_axes


@dataclass(frozen=True)
class TrainingSet:
    """The seen images and prototypes in their own space, where they are small enough to keep."""

    space: FeatureSpace
    features: Floats  # (images, dimensions)
    labels: Integers  # rows of `prototypes`
    prototypes: Floats  # (classes, dimensions)
    given_prototypes: Floats  # as they were before the mapping: (classes, prototype dim)

    @classmethod
    def of(cls, samples: Samples, prototypes: Prototypes) -> Self:
        """Fit the space, and map the images into it a batch at a time."""
        usable = np.flatnonzero(prototypes.known & (samples.counts > 0))
        if not len(usable):
            raise DatasetError("no seen class has both images and a prototype")
        samples, prototypes = samples.of_classes(usable), prototypes.take(usable)
        if len(samples) > MAX_IMAGES:
            per_class = max(MAX_IMAGES // samples.classes, 1)
            samples = samples.where(evenly_spaced(samples.labels, per_class))
        space = FeatureSpace.fit(samples, prototypes)
        features = np.concatenate([space.features(batch) for batch, _ in samples.batches()])
        vectors = prototypes.vectors
        return cls(space, features, samples.labels, space.prototypes(vectors), vectors)


class ClassMembers:
    """Draws images of given classes at random. Each of those classes must have an image."""

    def __init__(self, labels: Integers) -> None:
        self._by_class = np.argsort(labels, kind="stable")
        self._counts = np.bincount(labels)
        self._starts = np.cumsum(self._counts) - self._counts

    def draw(self, classes: Integers, rng: np.random.Generator) -> Integers:
        """For each of `classes`, which may have any shape, the row of one of its images."""
        return self._by_class[self._starts[classes] + rng.integers(self._counts[classes])]


def evenly_spaced(labels: Integers, per_class: int) -> NDArray[np.bool_]:
    """For each image, whether it is among at most `per_class` evenly spaced ones of its class."""
    is_kept = np.zeros(len(labels), bool)
    class_ends = np.cumsum(np.bincount(labels))
    for members in np.split(np.argsort(labels, kind="stable"), class_ends[:-1]):
        count = min(len(members), per_class)
        is_kept[members[np.linspace(0, len(members) - 1, count, dtype=int)]] = True
    return is_kept


def _centre_and_covariance(samples: Samples) -> tuple[Floats, Floats]:
    sums = np.zeros(samples.dim)
    products = np.zeros((samples.dim, samples.dim))
    for features, _ in samples.batches():
        roots = power_normalise(features)
        sums += roots.sum(axis=0, dtype=np.float64)
        products += roots.T @ roots
    centre = sums / len(samples)
    return centre, products / len(samples) - np.outer(centre, centre)


def _whitened_axes(covariance: Floats) -> Floats:
    from scipy.linalg import eigh

    width = len(covariance)
    largest = max(width - DIMENSIONS, 0), width - 1
    variances, axes = eigh(covariance.astype(np.float32), subset_by_index=largest)
    variances = np.maximum(variances, 0)
    scales = (variances + SHRINKAGE * max(covariance.diagonal().mean(), TINY)) ** -0.5
    mean_variance = max((variances * scales**2).mean(), TINY)
    return axes * scales / np.sqrt(mean_variance)


def _spanning_axes(centred: Floats) -> Floats:
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    varying = np.count_nonzero(lengths > lengths[0] * ROUNDING)
    count = min(max(int(varying), 1), DIMENSIONS)
    mean_variance = max(np.mean(lengths[:count] ** 2) / len(centred), TINY)
    return axes[:count].T / np.sqrt(mean_variance)


class Trainer:
    """One training run: its data on the device, and all of its random draws."""

    def __init__(self, data: TrainingSet, model: "NetworkModel") -> None:
        self.name = type(model).__name__
        self.device = pick_device(model.device)
        self.rng = np.random.default_rng(model.seed)
        self.data = data
        self.features = self.tensor(data.features)
        self.prototypes = self.tensor(data.prototypes)
        self.classes, self.prototype_dim = data.prototypes.shape
        self.feature_dim = data.features.shape[1]
        # This much noise acts as a ridge penalty, which should fade as the classes grow in number.
        self._deviation = model.prototype_noise * (self.prototype_dim / self.classes) ** 0.5
        self.members = ClassMembers(data.labels)

    def tensor(self, array: Floats | Integers) -> "Tensor":
        """A copy of the array on the device."""
        from zsl.models.networks import as_tensor

        return as_tensor(array, self.device)

    def network(self, inputs: int, units: int, outputs: int) -> "Network":
        """An untrained network of these widths."""
        from zsl.models.networks import Network

        return Network.random(inputs, units, outputs, self.rng, self.device)

    def optimiser(self, networks: list["Network"], learning_rate: float) -> "Optimiser":
        """Adam for these networks."""
        from zsl.models.networks import Optimiser

        parameters = [parameter for each in networks for parameter in each.parameters]
        return Optimiser(self.name, parameters, learning_rate, MOMENTUM)

    def noise(self, *shape: int) -> "Tensor":
        """Standard normal numbers."""
        return self.tensor(self.rng.standard_normal(shape, np.float32))

    def draw_classes(self, count: int) -> Integers:
        """Seen classes at random, each as likely as any other."""
        return self.rng.integers(self.classes, size=count)

    def draw_images(self, classes: Integers) -> "Tensor":
        """The features of a random image of each of these classes."""
        return self.features[self.tensor(self.members.draw(classes, self.rng))]

    def prototypes_of(self, classes: Integers) -> "Tensor":
        """The prototype of each of these classes."""
        return self.prototypes[self.tensor(classes)]

    def noisy(self, prototypes: "Tensor") -> "Tensor":
        """The prototypes plus noise, without which a network learns the seen classes by heart."""
        return prototypes + self._deviation * self.noise(*prototypes.shape)


@dataclass(kw_only=True)
class NetworkModel(SteppedModel[TrainingSet]):
    """A model that trains some networks, and keeps the moving average of one of them."""

    prototype_noise: float = 1.0
    steps: int = 400

    @abstractmethod
    def _train_networks(self, trainer: Trainer) -> Iterator["Network"]:
        """Update each network without end. After each step, yield the one that scoring needs."""

    def _train(self, data: TrainingSet) -> Iterator[Parameters]:
        from zsl.models.networks import PARTS

        averages: Parameters = {}
        for step, network in enumerate(self._train_networks(Trainer(data, self)), start=1):
            # The first steps get a plain mean, so that the random start soon counts for nothing.
            share = max(1 - AVERAGE_DECAY, 1 / step)
            for part, parameter in zip(PARTS, network.parameters, strict=True):
                value = parameter.detach()
                averages[part] = averages.get(part, value).lerp(value, share)
            yield averages

    def _training_set(self, samples: Samples, prototypes: Prototypes) -> TrainingSet:
        return TrainingSet.of(samples, prototypes)

    def _kept_of(self, data: TrainingSet) -> dict[str, Any]:
        return data.space.learned()
