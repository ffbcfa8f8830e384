"""Closed-form linear models: ridge regression in both directions, ESZSL and SAE."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, ParamGrid, Scorer, powers_of_ten

MIN_DENOMINATOR = 1e-9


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


@dataclass(kw_only=True)
class RidgeSemanticToVisual(Model):
    """Predict a class's features from its prototype; the class with the nearest prediction wins.

        minimise ‖X - TW‖²/N + penalty·‖W‖²      (thesis 1.38)

    X is (N images, feature dim), T (N, prototype dim) holds the prototype of each image's class,
    and W is `weights_` (prototype dim, feature dim).
    """

    GRID: ClassVar[ParamGrid] = {"penalty": powers_of_ten(0, -6, per_decade=2)}
    VALIDATION_FOLDS: ClassVar[int] = 5  # fits are cheap, and one fold moves a score by a point

    penalty: float = 1e-3

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        self.weights_ = _weights_by_penalty(samples, prototypes)(self.penalty)
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        weights = _weights_by_penalty(samples, prototypes)
        for candidate in self._candidates("penalty"):
            yield candidate.with_learned({"weights_": weights(candidate.penalty)})

    def scorer(self, prototypes: Prototypes) -> Scorer:
        predicted = (prototypes.vectors @ self.weights_).astype(np.float32)
        return lambda features: euclidean_scores(features, predicted)


def _weights_by_penalty(samples: Samples, prototypes: Prototypes) -> Callable[[float], Floats]:
    """A function from a penalty to the weights, which share one SVD of the prototypes."""
    # A class's images share a prototype, so one row weighted by √count stands for all of them.
    row_weights = np.sqrt(np.maximum(samples.counts, 1e-30))[:, None]
    svd = np.linalg.svd(row_weights * prototypes.vectors, full_matrices=False)
    weights = ridge_path(svd, samples.class_sums / row_weights)
    return lambda penalty: weights(penalty * len(samples))


@dataclass(kw_only=True)
class RidgeVisualToSemantic(Model):
    """Predict a prototype from an image's features; the class with the nearest prototype wins.

        minimise ‖XWᵀ - T‖²/N + penalty·‖W‖²      (thesis 1.24)

    X is (N images, feature dim), T (N, prototype dim) holds the prototype of each image's class,
    and W is `weights_` (prototype dim, feature dim).
    """

    GRID: ClassVar[ParamGrid] = {"penalty": powers_of_ten(0, -6, per_decade=2)}

    penalty: float = 1e-3

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        cross_products = prototypes.vectors.T @ samples.class_sums  # TᵀX
        self.weights_ = samples.ridge_weights(cross_products, self.penalty)
        return self

    def scorer(self, prototypes: Prototypes) -> Scorer:
        weights = self.weights_.astype(np.float32)
        return lambda features: euclidean_scores(features @ weights.T, prototypes.vectors)


@dataclass(kw_only=True)
class Eszsl(Model):
    """A bilinear score sᵀWx between a prototype s and an image's features x, in closed form.

        minimise ‖XWᵀSᵀ - Y‖²/N + g‖SW‖² + l‖XWᵀ‖²/N + gl‖W‖²      (thesis 1.35)

    X is (N images, feature dim), S is (seen classes, prototype dim), Y is (N, seen classes) and
    W is `weights_` (prototype dim, feature dim). g is `visual_penalty` and l `semantic_penalty`.

    Y is 1 or 0, as in the code that the thesis ran; the 1 or -1 of its text loses 12 points on
    CUB's validation classes.
    """

    GRID: ClassVar[ParamGrid] = {
        "visual_penalty": powers_of_ten(-1, -6, per_decade=2),
        "semantic_penalty": powers_of_ten(3, -3, per_decade=2),
    }

    visual_penalty: float = 1e-3
    semantic_penalty: float = 1.0

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return self._fit_semantic(self._seen_classifiers(samples), prototypes)

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        """The first of the two regressions serves every `semantic_penalty`."""
        for outer in self._candidates("visual_penalty"):
            classifiers = outer._seen_classifiers(samples)
            for candidate in outer._candidates("semantic_penalty"):
                yield candidate._fit_semantic(classifiers, prototypes)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        classifiers = (prototypes.vectors @ self.weights_).astype(np.float32)
        return lambda features: features @ classifiers.T

    def _seen_classifiers(self, samples: Samples) -> Floats:
        """The ridge regression from X to Y, as (seen classes, feature dim)."""
        return samples.ridge_weights(samples.class_sums, self.visual_penalty)

    def _fit_semantic(self, classifiers: Floats, prototypes: Prototypes) -> Self:
        """Set W by a second ridge regression, from the prototypes to those classifiers."""
        semantic = prototypes.vectors.astype(np.float64)
        # The thesis prints this penalty times N (1.36), which does not minimise its loss.
        gram = semantic.T @ semantic + self.semantic_penalty * np.eye(semantic.shape[1])
        self.weights_ = np.linalg.solve(gram, semantic.T) @ classifiers
        return self


@dataclass(kw_only=True)
class Sae(Model):
    """A linear autoencoder of the features, with tied weights, whose code is the prototype.

        minimise ‖X - TW‖² + encoding·‖T - XWᵀ‖²      (thesis 1.41)

    X is (images, feature dim), T (images, prototype dim) holds the prototype of each image's
    class, and W is `weights_` (prototype dim, feature dim). Classes are compared by cosine: in
    the visual space if `decoded`, or else in the semantic one.
    """

    GRID: ClassVar[ParamGrid] = {
        "encoding": powers_of_ten(3, -2, per_decade=2),
        "decoded": [True, False],
    }

    encoding: float = 1.0
    decoded: bool = True

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        # W solves the Sylvester equation TᵀT·W + encoding·W·XᵀX = (1 + encoding)·TᵀX (1.42).
        # In the eigenbases of TᵀT and XᵀX, that is one division for each element.
        semantic = prototypes.vectors.astype(np.float64)
        semantic_gram = (semantic.T * samples.counts) @ semantic / len(samples)
        semantic_values, semantic_basis = np.linalg.eigh(semantic_gram)
        visual_values, visual_basis = samples.spectrum

        cross = semantic_basis.T @ semantic.T @ (samples.class_sums @ visual_basis) / len(samples)
        denominators = semantic_values[:, None] + self.encoding * visual_values
        solution = (1 + self.encoding) * cross / np.maximum(denominators, MIN_DENOMINATOR)
        self.weights_ = semantic_basis @ solution @ visual_basis.T
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        for fitted in self._candidates("encoding"):
            learned = fitted.fit(samples, prototypes).learned()
            for candidate in fitted._candidates("decoded"):
                yield candidate.with_learned(learned)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        weights = self.weights_.astype(np.float32)
        if self.decoded:
            decoded = normalise_rows(prototypes.vectors @ weights)
            return lambda features: features @ decoded.T
        directions = normalise_rows(prototypes.vectors)
        return lambda features: normalise_rows(features @ weights.T) @ directions.T
