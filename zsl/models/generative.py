"""What the generative models share: they score with a classifier of the features they generate."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from zsl.arrays import Floats, Integers
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.devices import pick_device
from zsl.errors import DatasetError
from zsl.models.base import Model, ParamGrid, Scorer
from zsl.models.network_model import (
    ClassMembers,
    FeatureSpace,
    NetworkModel,
    TrainingSet,
    evenly_spaced,
)

MAX_CLASSES = 5_000  # the classifier's time and memory grow with the square of their number
REAL_IMAGES_PER_CLASS = 50
SAME_PROTOTYPE = 1e-3  # the distance, over its length, within which a prototype is a seen one
SEEN_WEIGHT = 0.5  # in the loss; the classifier would otherwise favour the seen classes more
REAL_SHARE = 0.5  # of a seen class's examples; generated ones make it more like the other classes
PENALTIES = [0.003, 0.01, 0.03]

# From rows of some prototypes to a newly generated feature vector for each.
Sampler = Callable[[Integers, np.random.Generator], Floats]


@dataclass(kw_only=True)
class GenerativeModel(Model):
    """`fit` learns to generate features for any prototype, and `scorer` trains a classifier.

        minimise the mean of -log softmax(Wx + b)[class of x] + penalty·‖W‖²/2
        score(x) = Wx + b

    Every class has equally many examples x, in a `FeatureSpace`. They are generated, except that a
    class with the prototype of a seen class also has that class's real images.
    """

    STOCHASTIC: ClassVar[bool] = True

    penalty: float = 0.01
    # As they were given: (seen classes, prototype dim)
    seen_prototypes_: Floats = field(init=False, repr=False, compare=False)
    # Some images of each seen class, and for each its row of `seen_prototypes_`
    seen_features_: Floats = field(init=False, repr=False, compare=False)
    seen_labels_: Integers = field(init=False, repr=False, compare=False)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        known = prototypes.known
        # Sorted and distinct, so that the order of the classes changes nothing, and twins tie.
        vectors, rows = np.unique(prototypes.vectors[known], axis=0, return_inverse=True)
        _check_size(len(vectors), "classes to choose among")
        space = FeatureSpace.of_model(self.learned())
        weights = np.zeros((len(prototypes), space.feature_axes.shape[1]), np.float32)
        biases = np.full(len(prototypes), -np.inf, np.float32)  # no prototype, so never predicted
        if len(vectors):
            found_weights, found_biases = self._train_classifier(vectors)
            weights[known], biases[known] = found_weights[rows], found_biases[rows]
        return lambda features: space.features(features) @ weights.T + biases

    @abstractmethod
    def _sampler(self, vectors: Floats) -> Sampler:
        """A function that generates features for these prototypes."""

    def _training_set(self, samples: Samples, prototypes: Prototypes) -> TrainingSet:
        _check_size(len(prototypes), "seen classes")
        return TrainingSet.of(samples, prototypes)

    def _kept_of(self, data: TrainingSet) -> dict[str, Any]:
        """What scoring needs of the training set, as learned attributes."""
        is_kept = evenly_spaced(data.labels, REAL_IMAGES_PER_CLASS)
        return data.space.learned() | {
            "seen_prototypes_": data.given_prototypes,
            "seen_features_": data.features[is_kept],
            "seen_labels_": data.labels[is_kept],
        }

    def _train_classifier(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The weights and the biases of a classifier among these distinct prototypes."""
        from zsl.models.networks import train_classifier

        # Seen classes that share a prototype pool their images.
        image_labels = _find(self.seen_prototypes_, vectors)[self.seen_labels_]
        images = self.seen_features_[image_labels >= 0]
        members = ClassMembers(image_labels[image_labels >= 0])
        is_seen = np.isin(np.arange(len(vectors)), image_labels)
        generate = self._sampler(vectors)
        rng = np.random.default_rng(self.seed)

        def examples(labels: Integers) -> Floats:
            is_real = is_seen[labels] & (rng.random(len(labels)) < REAL_SHARE)
            features = np.empty((len(labels), images.shape[1]), np.float32)
            features[is_real] = images[members.draw(labels[is_real], rng)]
            features[~is_real] = generate(labels[~is_real], rng)
            return features

        return train_classifier(
            model=type(self).__name__,
            examples=examples,
            class_weights=np.where(is_seen, SEEN_WEIGHT, 1.0),
            dimensions=images.shape[1],
            penalty=self.penalty,
            device=pick_device(self.device),
        )


@dataclass(kw_only=True)
class GenerativeNetworkModel(GenerativeModel, NetworkModel):
    """A generative model whose kept network makes features of a prototype and Gaussian noise."""

    GRID: ClassVar[ParamGrid] = {"steps": [200, 400, 800], "penalty": PENALTIES}
    SCORING_ONLY: ClassVar[tuple[str, ...]] = ("penalty",)
    HAS_CONFIDENCE: ClassVar[bool] = False  # its classifier is trained anew for each list

    def _sampler(self, vectors: Floats) -> Sampler:
        from zsl.models.networks import Network, as_tensor

        device = pick_device(self.device)
        generator = Network.of_model(self.learned(), device)
        prototypes = FeatureSpace.of_model(self.learned()).prototypes(vectors)
        noise_dim = generator.parameters[0].shape[1] - prototypes.shape[1]

        def generate(rows: Integers, rng: np.random.Generator) -> Floats:
            noise = rng.standard_normal((len(rows), noise_dim), np.float32)
            features = generator(as_tensor(prototypes[rows], device), as_tensor(noise, device))
            return features.numpy(force=True)

        return generate


def _find(wanted: Floats, among: Floats) -> Integers:
    """For each wanted vector, the row of `among` that equals it but for rounding, or -1."""
    from scipy.spatial.distance import cdist

    distances = cdist(wanted, among)
    is_found = distances.min(axis=1) <= SAME_PROTOTYPE * np.linalg.norm(wanted, axis=1)
    return np.where(is_found, distances.argmin(axis=1), -1)


def _check_size(classes: int, what: str) -> None:
    if classes > MAX_CLASSES:
        raise DatasetError(
            f"a generative model takes up to {MAX_CLASSES:,} {what}, and there are {classes:,}; "
            "try the model best"
        )
