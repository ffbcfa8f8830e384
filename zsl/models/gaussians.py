"""Models with a Gaussian for each class: GFZSL (Verma and Rai) and SSZSL (Guo et al.)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats, Integers
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, ParamGrid, Scorer, powers_of_ten
from zsl.models.generative import PENALTIES, GenerativeModel, Sampler
from zsl.models.network_model import TINY
from zsl.models.ridge import ridge_path

MAX_EXPONENT = 10.0  # of a dissimilarity, which would overflow if the seen prototypes were close


@dataclass(kw_only=True)
class Gfzsl(Model):
    """A class is a diagonal Gaussian, whose mean and log variances are linear in its prototype.

        mean = [s - centre, 1]·M      log variances = [s - centre, 1]·V
        score(x, s) = the log density of the features x, up to a constant

    `centre_` (prototype dim,) is the mean seen prototype. M is `means_` and V `log_variances_`,
    both (prototype dim + 1, feature dim), fitted by ridge with `penalty` and `variance_penalty`.
    `floor` times the mean variance is added to each variance, since many features are always 0.
    """

    GRID: ClassVar[ParamGrid] = {
        "floor": [0.1, 1.0, 10.0],
        "penalty": powers_of_ten(1, -2, per_decade=2),
        "variance_penalty": [0.1, 10.0, 1000.0],
    }

    floor: float = 1.0
    penalty: float = 0.1
    variance_penalty: float = 10.0
    centre_: Floats = field(init=False, repr=False, compare=False)
    means_: Floats = field(init=False, repr=False, compare=False)
    log_variances_: Floats = field(init=False, repr=False, compare=False)

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        return self._fit_regressions(_SeenClasses(samples, prototypes))

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        seen = _SeenClasses(samples, prototypes)
        for candidate in self._candidates(*self.GRID):
            yield candidate._fit_regressions(seen)

    def scorer(self, prototypes: Prototypes) -> Scorer:
        inputs = np.column_stack([prototypes.vectors - self.centre_, np.ones(len(prototypes))])
        means = inputs @ self.means_
        log_variances = inputs @ self.log_variances_
        precisions = np.exp(-log_variances)
        constants = (means**2 * precisions + log_variances).sum(axis=1)

        def scores(features: Floats) -> Floats:
            # -(x - mean)²·precision, expanded so that each term is one matrix product.
            linear = 2 * features @ (means * precisions).T
            quadratic = features**2 @ precisions.T
            return (linear - quadratic - constants) / 2

        return scores

    def _fit_regressions(self, seen: "_SeenClasses") -> Self:
        log_variances = np.log(seen.variances + self.floor * seen.mean_variance)
        self.centre_ = seen.centre
        self.means_ = seen.regress(seen.means, self.penalty)
        self.log_variances_ = seen.regress(log_variances, self.variance_penalty)
        return self


class _SeenClasses:
    """The statistics of the seen classes, which no hyper-parameter changes."""

    def __init__(self, samples: Samples, prototypes: Prototypes) -> None:
        self.means = samples.class_means
        sums_of_squares = np.zeros_like(self.means)
        for features, labels in samples.batches():
            sums_of_squares += samples.sum_by_class(features**2, labels)
        counts = np.maximum(samples.counts, 1)[:, None]
        self.variances = np.maximum(sums_of_squares / counts - self.means**2, 0)
        self.mean_variance = max(self.variances.mean(), 1e-9)
        self.centre = prototypes.vectors.mean(axis=0)
        self._svd = np.linalg.svd(prototypes.vectors - self.centre, full_matrices=False)

    def regress(self, targets: Floats, penalty: float) -> Floats:
        """Ridge weights from the centred prototypes to `targets`; the last row is the intercept."""
        slopes = ridge_path(self._svd, targets)(penalty)
        return np.vstack([slopes, targets.mean(axis=0)])


@dataclass(kw_only=True)
class Sszsl(GenerativeModel):
    """A class is a diagonal Gaussian, mixed from those of the seen classes.

        mean = w·means      variances = w₊·variances / Σw₊      (thesis 1.71, 1.72)

    w holds the `mixing_weights` of the class's prototype, and w₊ the positive ones among them,
    since a variance cannot be negative. `means_` and `variances_` are (seen classes, dimensions).
    """

    GRID: ClassVar[ParamGrid] = {
        "ridge": [0.1, 0.3, 1.0],
        "locality": [0.0, 0.03],
        "penalty": PENALTIES,
    }

    ridge: float = 0.1
    locality: float = 0.0
    means_: Floats = field(init=False, repr=False, compare=False)
    variances_: Floats = field(init=False, repr=False, compare=False)

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        self._store_learned(self._seen_gaussians(samples, prototypes))
        self.progress(1)
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        """Only scoring reads the hyper-parameters, so one fit serves them all."""
        learned = self._seen_gaussians(samples, prototypes)
        for candidate in self._candidates(*self.GRID):
            yield candidate.with_learned(learned)

    def _seen_gaussians(self, samples: Samples, prototypes: Prototypes) -> dict[str, Any]:
        data = self._training_set(samples, prototypes)
        means, variances = [], []
        for label in range(len(data.prototypes)):
            features = data.features[data.labels == label]
            means.append(features.mean(axis=0))
            variances.append(features.var(axis=0))
        return self._kept_of(data) | {"means_": np.array(means), "variances_": np.array(variances)}

    def _sampler(self, vectors: Floats) -> Sampler:
        weights = mixing_weights(vectors, self.seen_prototypes_, self.locality, self.ridge)
        means = weights @ self.means_
        positive = np.maximum(weights, 0)
        deviations = np.sqrt(positive @ self.variances_ / positive.sum(axis=1, keepdims=True))

        def generate(rows: Integers, rng: np.random.Generator) -> Floats:
            noise = rng.standard_normal((len(rows), means.shape[1]), np.float32)
            return means[rows] + deviations[rows] * noise

        return generate


def mixing_weights(vectors: Floats, seen: Floats, locality: float, ridge: float) -> Floats:
    """For each prototype s, the weights w of the seen prototypes S: (prototypes, seen classes).

        minimise ‖s - Sᵀw‖² + locality·w·d + ridge·‖w‖², where Σw = 1      (thesis 1.73)

    d holds exp(‖s - a seen prototype‖² / a²), and a is the mean distance between two seen ones.
    Without the ridge there is no minimum if the seen classes outnumber the dimensions.
    """
    from scipy.spatial.distance import cdist, pdist

    usual_distance = pdist(seen).mean() if len(seen) > 1 else 1
    exponents = cdist(vectors, seen, "sqeuclidean") / max(usual_distance**2, TINY)
    dissimilarities = np.exp(np.minimum(exponents, MAX_EXPONENT))

    # This is 1.74 with S and d centred, which makes the solution's sum 0. Equal shares add the 1.
    centre = seen.mean(axis=0, dtype=np.float64)
    centred = seen - centre
    dissimilarities -= dissimilarities.mean(axis=1, keepdims=True)
    targets = (vectors - centre) @ centred.T - locality / 2 * dissimilarities
    gram = centred @ centred.T + ridge * np.eye(len(seen))
    return np.linalg.solve(gram, targets.T).T + 1 / len(seen)
