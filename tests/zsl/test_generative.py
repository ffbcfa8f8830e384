"""The generative models and PSR, against their equations on cases with known answers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import LogisticRegression
from torch.distributions import Normal, kl_divergence

from tests.zsl.planted import planted
from zsl.datasets import samples as samples_module
from zsl.datasets.prototypes import Prototypes
from zsl.errors import DatasetError, ModelError
from zsl.models import (
    MODELS,
    clswgan,
    gaussians,
    generative,
    gmmm,
    network_model,
    networks,
    psr,
    se_gzsl,
)
from zsl.models.network_model import ClassMembers, FeatureSpace, TrainingSet

NETWORKS = ["f-clswgan", "se-gzsl", "gmmm", "psr"]


@pytest.fixture
def seen():
    dataset, prototypes = planted()
    return dataset.samples.of_classes(dataset.seen), prototypes.take(dataset.seen)


def test_the_classifier_is_scikit_learns_logistic_regression(monkeypatch):
    monkeypatch.setattr(networks, "STEPS", 600)
    rng = np.random.default_rng(0)
    labels = np.tile(np.arange(4), 64)
    features = rng.normal(size=(4, 3))[labels] + rng.normal(size=(256, 3))
    class_weights = np.array([1, 1, 0.5, 0.5])
    weights, biases = networks.train_classifier(
        model="any",
        examples=lambda _: features,
        class_weights=class_weights,
        dimensions=3,
        penalty=0.1,
        device=torch.device("cpu"),
    )
    expected = LogisticRegression(C=1 / (0.1 * class_weights[labels].sum()), tol=1e-8)
    expected.fit(features, labels, class_weights[labels])
    np.testing.assert_allclose(weights, expected.coef_, atol=0.01)
    np.testing.assert_allclose(biases - biases.mean(), expected.intercept_, atol=0.01)


def test_sszsls_weights_minimise_its_loss():
    rng = np.random.default_rng(0)
    known, wanted = rng.normal(size=(6, 4)), rng.normal(size=(1, 4))
    dissimilarities = np.exp(cdist(wanted, known, "sqeuclidean")[0] / pdist(known).mean() ** 2)

    def loss(weights):
        error = np.square(wanted - weights @ known).sum()
        return error + 0.2 * weights @ dissimilarities + 0.3 * weights @ weights

    sums_to_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    expected = minimize(loss, np.ones(6) / 6, constraints=sums_to_one, tol=1e-12).x
    found = gaussians.mixing_weights(wanted, known, locality=0.2, ridge=0.3)
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


def test_sszsl_generates_a_seen_classs_own_gaussian(seen):
    samples, prototypes = seen[0].of_classes(np.arange(4)), seen[1].take(np.arange(4))
    model = MODELS["sszsl"](ridge=1e-9).fit(samples, prototypes)
    generated = model._sampler(prototypes.vectors)(np.full(20_000, 2), np.random.default_rng(0))
    real = model.seen_features_[model.seen_labels_ == 2]
    np.testing.assert_allclose(generated.mean(axis=0), real.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(generated.std(axis=0), real.std(axis=0), rtol=0.03)


def test_the_discrepancy_of_two_gaussians_is_its_closed_form():
    rng = np.random.default_rng(0)
    first, second = torch.tensor(rng.normal(size=(2, 4000, 4, 1)))
    # For unit Gaussians whose means differ by d, the mean kernel is exp(-d²/(b + 4))/√(1 + 4/b).
    expected = 2 * (1 - np.exp(-4 / 8)) / np.sqrt(2)
    assert gmmm.squared_mmd(first, second + 2, [4]).mean() == pytest.approx(expected, abs=0.02)
    assert gmmm.squared_mmd(first, second, [4]).mean() == pytest.approx(0, abs=0.01)


def test_a_linear_critic_is_penalised_by_its_slope():
    def critic(features, prototypes):
        return features @ torch.tensor([3.0, 4.0]) + prototypes.sum(dim=1)

    real, generated = torch.zeros(2, 2), torch.ones(2, 2)
    loss = clswgan.critic_loss(critic, real, generated, torch.ones(2, 3), torch.rand(2, 1))
    assert loss.item() == pytest.approx(7 + 10 * (5 - 1) ** 2)


def test_the_generator_pleases_the_critic_and_the_classifier():
    probabilities = torch.tensor([[0.25, 0.75]])
    loss = clswgan.generator_loss(torch.tensor([2.0]), probabilities.log(), torch.tensor([0]), 0.5)
    assert loss.item() == pytest.approx(0.5 * np.log(4) - 2)


def test_se_gzsls_terms_are_those_of_normal_distributions():
    points, means, log_variances = torch.tensor(np.random.default_rng(0).normal(size=(3, 5, 2)))
    encoded = Normal(means, (log_variances / 2).exp())
    divergence = kl_divergence(encoded, Normal(0, 1)).sum(dim=1).mean()
    assert se_gzsl.divergence(means, log_variances) == pytest.approx(divergence)
    constant = np.log(2 * np.pi)
    density = se_gzsl.negative_log_density(points, means, log_variances) + constant
    assert density == pytest.approx(-encoded.log_prob(points).sum(dim=1).mean())
    error = se_gzsl.squared_error(points, means) + constant
    assert error == pytest.approx(-Normal(means, 1).log_prob(points).sum(dim=1).mean())


def test_psr_takes_the_hardest_image_on_each_side_of_the_threshold():
    dissimilar, similar = psr.relation_losses(
        cosines=torch.tensor([[1.0, 0.9, -0.1, 0.5, 0.2], [1.0, 0.3, 0.3, 0.3, 0.3]]),
        similarities=torch.tensor([[0.1, 0.6, 0.4, -0.2, -1.0], [1.0, 0.5, 0.5, 0.5, 0.5]]),
        is_other_class=torch.tensor([[False, True, True, True, True]] * 2),
        threshold=0,
    )
    assert dissimilar.tolist() == pytest.approx([1.0 * 0.2, 0])
    assert similar.tolist() == pytest.approx([0.9 - 0.6, 0])


def test_the_space_is_the_same_whatever_the_batches(monkeypatch, seen):
    at_once = TrainingSet.of(*seen)
    assert at_once.features.var(axis=0).mean() == pytest.approx(1, abs=1e-3)
    assert at_once.prototypes.var(axis=0).mean() == pytest.approx(1, abs=1e-3)
    monkeypatch.setattr(samples_module, "BATCH_SIZE", 50)
    in_batches = TrainingSet.of(*seen).features
    np.testing.assert_allclose(np.abs(in_batches), np.abs(at_once.features), atol=0.01)


def test_the_space_is_limited_in_dimensions_and_images(monkeypatch, seen):
    monkeypatch.setattr(network_model, "DIMENSIONS", 5)
    monkeypatch.setattr(network_model, "MAX_IMAGES", 120)
    data = TrainingSet.of(*seen)
    assert (data.features.shape, data.prototypes.shape) == ((120, 5), (60, 5))
    assert set(np.bincount(data.labels)) == {2}


def test_the_space_has_no_axis_along_which_the_prototypes_are_constant(seen):
    samples, prototypes = seen
    vectors = np.c_[prototypes.vectors, np.ones(60, "f4")]
    space = FeatureSpace.fit(samples, replace(prototypes, vectors=vectors))
    assert space.prototype_axes.shape == (9, 8)


def test_members_are_drawn_from_the_classes_asked_for():
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=30)
    classes = rng.integers(5, size=(200, 3))
    rows = ClassMembers(labels).draw(classes, rng)
    assert (labels[rows] == classes).all()
    assert len(np.unique(rows)) == 30


def test_the_order_of_the_classes_changes_no_score_and_twins_tie(seen, short_grids):
    samples, prototypes = seen
    model = MODELS["sszsl"]().fit(samples, prototypes)
    features, _ = samples.batch(slice(10))
    vectors = np.r_[planted()[1].vectors[[0, 1, 61, 62, 62]], np.zeros((1, 8), "f4")]
    scores = model.scorer(Prototypes("abcdef", vectors))(features)
    backwards = model.scorer(Prototypes("fedcba", vectors[::-1]))(features)
    np.testing.assert_allclose(scores, backwards[:, ::-1], atol=1e-6)
    np.testing.assert_allclose(scores[:, 3], scores[:, 4], atol=1e-6)
    assert (scores[:, 5] == -np.inf).all()


def test_too_many_classes_are_refused(monkeypatch, seen):
    model = MODELS["sszsl"]().fit(*seen)
    monkeypatch.setattr(generative, "MAX_CLASSES", 59)
    with pytest.raises(DatasetError, match="up to 59 seen classes, and there are 60"):
        MODELS["gmmm"]().fit(*seen)
    with pytest.raises(DatasetError, match="up to 59 classes to choose among"):
        model.scorer(seen[1])


@pytest.mark.parametrize("name", NETWORKS)
def test_training_shows_progress_and_stops_at_a_loss_that_is_not_finite(
    monkeypatch, seen, short_grids, name
):
    shares = []
    MODELS[name](steps=4, progress=shares.append).fit(*seen)
    assert shares == [0.25, 0.5, 0.75, 1]
    monkeypatch.setattr(network_model.Trainer, "noisy", lambda _, prototypes: prototypes * np.nan)
    with pytest.raises(ModelError, match=r"the loss of \w+ became nan"):
        MODELS[name](steps=4).fit(*seen)
