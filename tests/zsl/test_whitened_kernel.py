import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import KernelCenterer, normalize

from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.models import MODELS, whitened_kernel


def test_scores_are_cosines_to_scikit_learns_kernel_ridge_in_the_whitened_space():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(12), rng.integers(1, 9, 12))
    samples = Samples(rng.random((len(labels), 7)), np.arange(len(labels)), labels, 12)
    vectors, features = rng.normal(size=(15, 4)), samples.batch(slice(None))[0]
    model = MODELS["best"](shrinkage=0.5, sharpness=2, penalty=0.3)
    model.fit(samples, Prototypes(range(12), vectors[:12]))
    scores = model.scorer(Prototypes(range(3), vectors[12:]))(features)

    roots = normalize(np.sqrt(features))
    means = np.stack([roots[labels == label].mean(axis=0) for label in range(12)])
    within = np.cov((roots - means[labels]).T, ddof=12) + np.cov(means.T, ddof=0)
    whiten = np.linalg.cholesky(np.linalg.inv(within + 0.5 * np.trace(within) / 7 * np.eye(7)))
    distances = euclidean_distances(vectors, vectors[:12], squared=True)
    kernel = np.exp(-2 * distances / distances[:12].mean())
    kernel = KernelCenterer().fit(kernel[:12]).transform(kernel)
    noise = 1 + 3 / samples.counts
    ridge = KernelRidge(0.3 * kernel.diagonal().mean(), kernel="precomputed")
    ridge.fit(kernel[:12], normalize((means - means.mean(axis=0)) @ whiten), noise.mean() / noise)
    expected = (roots - means.mean(axis=0)) @ whiten @ normalize(ridge.predict(kernel[12:])).T
    usual = np.sqrt(np.trace(whiten.T @ within @ whiten))
    np.testing.assert_allclose(scores, expected / usual, atol=1e-4)


def test_too_many_seen_classes_are_refused(monkeypatch):
    monkeypatch.setattr(whitened_kernel, "MAX_CLASSES", 2)
    samples = Samples(np.eye(3), np.arange(3), np.arange(3), 3)
    with pytest.raises(DatasetError, match="up to 2 seen classes"):
        MODELS["best"]().fit(samples, Prototypes("abc", np.eye(3)))
