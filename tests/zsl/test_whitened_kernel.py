import numpy as np
import pytest
from scipy.linalg import sqrtm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import KernelCenterer, normalize

from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.evaluation.training import make_folds, select
from zsl.models import MODELS, kernel_ridge, whitened_kernel


@pytest.mark.parametrize("emphasis", [0, 0.5])
def test_scores_are_cosines_to_scikit_learns_kernel_ridge_in_the_whitened_space(emphasis):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(12), rng.integers(1, 9, 12))
    samples = Samples(rng.random((len(labels), 7)), np.arange(len(labels)), labels, 12)
    vectors, features = rng.normal(size=(15, 4)), samples.batch(slice(None))[0]
    model = MODELS["best"](shrinkage=0.5, emphasis=emphasis, sharpness=2, penalty=0.3)
    model.fit(samples, Prototypes(range(12), vectors[:12]))
    scores = model.scorer(Prototypes(range(3), vectors[12:]))(features)

    roots = normalize(np.sqrt(features))
    means = np.stack([roots[labels == label].mean(axis=0) for label in range(12)])
    within = np.cov((roots - means[labels]).T, ddof=12) + np.cov(means.T, ddof=0)
    whiten = sqrtm(np.linalg.inv(within + 0.5 * np.trace(within) / 7 * np.eye(7)))
    whiten = whiten * np.diag(whiten @ within @ whiten) ** emphasis
    vectors = vectors @ model.metric_
    distances = euclidean_distances(vectors, vectors[:12], squared=True)
    kernel = np.exp(-2 * distances / distances[:12].mean())
    kernel = KernelCenterer().fit(kernel[:12]).transform(kernel)
    noise = 1 + 3 / samples.counts
    ridge = KernelRidge(0.3 * kernel.diagonal().mean(), kernel="precomputed")
    ridge.fit(kernel[:12], normalize((means - means.mean(axis=0)) @ whiten), noise.mean() / noise)
    directions = whiten @ normalize(ridge.predict(kernel[12:])).T
    expected = (roots - means.mean(axis=0)) @ directions
    usual = np.sqrt(np.trace(whiten.T @ within @ whiten))
    np.testing.assert_allclose(scores, expected / usual, atol=1e-4)


@pytest.mark.parametrize(
    ("width", "lowest", "taken"), [(16, 0, True), (15, 0, False), (16, -0.1, False)]
)
def test_only_many_values_that_are_not_negative_are_taken_for_attributes(width, lowest, taken):
    rng = np.random.default_rng(0)
    samples = Samples(rng.random((24, 7)), np.arange(24), np.arange(24) // 2, 12)
    features = samples.batch(slice(None))[0]
    vectors = rng.uniform(lowest, 1, (15, width))
    raised = normalize(np.abs(vectors) ** 0.7)
    directions = normalize(raised - raised[:12].mean(axis=0))

    def scores(rows):
        model = MODELS["best"]().fit(samples, Prototypes(range(12), rows[:12]))
        return model.scorer(Prototypes("abc", rows[12:]))(features)

    assert np.allclose(scores(vectors), scores(directions), atol=1e-5) == taken
    # Other prototypes are used as they are, and a kernel reads only their differences.
    assert np.allclose(scores(vectors), scores(vectors - 5), atol=1e-5) != taken


@pytest.mark.parametrize(("gain", "chosen"), [(0.4, 0), (0.6, 0.5)])
def test_emphasis_is_chosen_only_for_a_clear_gain(monkeypatch, many_classes, gain, chosen):
    monkeypatch.setattr(MODELS["best"], "GRID", {"emphasis": [0, 0.5]})
    monkeypatch.setattr(
        "zsl.evaluation.training.class_accuracies",
        lambda model, *_: np.array([50 + gain if model.emphasis else 50]),
    )
    samples, seen, *_ = many_classes
    model = MODELS["best"]()
    found, top1 = select(model, seen, make_folds(model, samples, None)[:1])
    assert found.emphasis == chosen
    assert top1 == (50 + gain if chosen else 50)


def test_the_metric_stretches_what_a_linear_ridge_uses():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 4))
    targets = np.outer(points[:, 2], [1, -2, 3]) + rng.normal(0, 0.1, (200, 3))
    metric = kernel_ridge.learn_metric(points, targets)
    stretches = np.linalg.norm(metric, axis=1)
    assert stretches[2] > 3 * np.delete(stretches, 2).max()
    used = Ridge(3 * 200 * points.var(axis=0).mean()).fit(points, targets).coef_
    strengths = used.T @ used
    expected = 4 * strengths / np.trace(strengths) + 0.01 * np.eye(4)
    np.testing.assert_allclose(np.linalg.matrix_power(metric @ metric.T, 5), expected @ expected)


@pytest.fixture
def many_classes():
    """300 seen classes of one to three images, and 20 unseen ones."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(320, 4))
    looks = np.tanh(vectors @ rng.normal(size=(4, 12)))
    labels = np.repeat(np.arange(300), rng.integers(1, 4, 300))
    features = looks[labels] + rng.normal(0, 0.1, (len(labels), 12))
    samples = Samples(features, np.arange(len(labels)), labels, 300)
    unseen = Prototypes(range(20), vectors[300:])
    return samples, Prototypes(range(300), vectors[:300]), unseen, looks[300:]


def test_with_one_image_each_a_class_loses_a_share_of_the_highest_seen_scores(
    monkeypatch, many_classes
):
    samples, seen, unseen, features = many_classes
    samples = samples.at_most(1)
    model = MODELS["best"]().fit(samples, seen)
    corrected = model.scorer(unseen)(features)
    monkeypatch.setattr(whitened_kernel, "HUBNESS", 0)
    plain = model.scorer(unseen)
    highest = np.sort(plain(samples.batch(slice(None))[0]), axis=0)[-5:]
    np.testing.assert_allclose(corrected, plain(features) - 0.25 * highest.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize(("landmarks", "tolerance"), [(299, 0.001), (100, 0.03)])
def test_landmarks_score_nearly_as_the_exact_kernel(
    monkeypatch, many_classes, landmarks, tolerance
):
    samples, seen, unseen, features = many_classes
    model = MODELS["best"]()
    exact = model.fit(samples, seen).scorer(unseen)(features)
    monkeypatch.setattr(whitened_kernel, "LANDMARKS", landmarks)
    monkeypatch.setattr(kernel_ridge, "BATCH_SIZE", 16)
    learned = model.fit(samples, seen).learned()
    assert len(learned["seen_"]) == landmarks
    assert "inverse_" not in learned
    scores = MODELS["best"]().with_learned(learned).scorer(unseen)(features)
    np.testing.assert_allclose(scores, exact, atol=tolerance)


def test_the_search_uses_only_some_of_many_classes(monkeypatch, many_classes):
    monkeypatch.setattr(MODELS["best"], "MAX_CLASSES_IN_SEARCH", 40)
    folds = make_folds(MODELS["best"](), many_classes[0], None)
    assert len(folds) == 5
    for fold in folds:
        assert (fold.training.classes, fold.validation.classes) == (40, 10)
        assert len({*fold.kept, *fold.held_out}) == 50


def test_a_named_fold_of_few_images_is_joined_by_drawn_ones(monkeypatch, many_classes):
    named = np.arange(50)
    assert len(make_folds(MODELS["best"](), many_classes[0], named)) == 6
    monkeypatch.setattr(MODELS["best"], "MIN_VALIDATION_IMAGES", 50)
    assert len(make_folds(MODELS["best"](), many_classes[0], named)) == 3


def test_too_many_seen_classes_are_refused(monkeypatch):
    monkeypatch.setattr(whitened_kernel, "MAX_CLASSES", 2)
    samples = Samples(np.eye(3), np.arange(3), np.arange(3), 3)
    with pytest.raises(DatasetError, match="up to 2 seen classes"):
        MODELS["best"]().fit(samples, Prototypes("abc", np.eye(3)))
