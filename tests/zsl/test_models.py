from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from tests.zsl.planted import DotProduct, planted, planted_for
from zsl.arrays import normalise_rows
from zsl.datasets import samples as samples_module
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.evaluation.accuracy import class_accuracies
from zsl.evaluation.protocol import evaluate
from zsl.models import MODELS, networks, sse, triplet
from zsl.models.networks import as_tensor


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(samples_module, "BATCH_SIZE", 200)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_every_model_recognises_unseen_classes(name, one_triplet_setting):
    scores = evaluate(MODELS[name](), *planted_for(MODELS[name]), runs=2)
    assert (50 if MODELS[name].ATTRIBUTES_ONLY else 70) < scores.top1 <= scores.top5  # chance is 10
    assert len(scores.top1_runs) == (2 if MODELS[name].STOCHASTIC else 1)


@pytest.mark.parametrize("name", MODELS)
def test_a_sweep_gives_the_models_that_fit_would(name, short_grids):
    dataset, prototypes = planted_for(MODELS[name])
    swept = list(MODELS[name]().sweep(dataset.samples, prototypes))
    assert len(swept) == np.prod([len(values) for values in MODELS[name].GRID.values()])
    features, _ = dataset.samples.batch(slice(20))
    for model in (swept[0], swept[max(len(swept) - 2, 0)]):
        fresh = replace(model)
        assert fresh.fit(dataset.samples, prototypes) is fresh
        np.testing.assert_allclose(
            model.scorer(prototypes)(features),
            fresh.scorer(prototypes)(features),
            rtol=1e-4,
            atol=1e-5,
        )


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_test_images_and_labels_change_no_choice(name, short_grids):
    dataset, prototypes = planted_for(MODELS[name], noise=1)
    rest = dataset.samples
    is_seen_test = (np.arange(len(rest)) % 4 == 0) & (rest.labels < 60)
    dataset = replace(
        dataset, samples=rest.where(~is_seen_test), seen_test=rest.where(is_seen_test)
    )

    def choices_and_scores():
        scores = evaluate(MODELS[name](), dataset, prototypes, runs=1, generalised=True)
        both = [scores.generalised[key] for key in ("chosen", "calibration", "validation_harmonic")]
        figures = scores.per_class_top1, scores.generalised["curve"]
        return (scores.chosen, scores.validation_top1, *both), figures

    choices, scores = choices_and_scores()
    rng, labels = np.random.default_rng(0), dataset.samples.labels
    rest.features[is_seen_test | (rest.labels >= 60)] += rng.normal(size=20)
    labels[labels >= 60] = rng.permutation(labels[labels >= 60])
    rng.shuffle(dataset.seen_test.labels)
    prototypes.vectors[60:] = prototypes.vectors[60:][::-1]
    same_choices, other_scores = choices_and_scores()
    assert same_choices == choices
    assert other_scores != scores


def squared(matrix):
    return matrix.square().sum()


# x: features, s: prototypes, y: one-hot labels, w: weights; equations 1.38, 1.24, 1.41 and 1.35.
LOSSES = {
    "ridge-s2v": lambda m, x, s, y, w: squared(x - y @ s @ w) / len(x) + m.penalty * squared(w),
    "ridge-v2s": lambda m, x, s, y, w: squared(x @ w.T - y @ s) / len(x) + m.penalty * squared(w),
    "sae": lambda m, x, s, y, w: (
        (squared(x - y @ s @ w) + m.encoding * squared(y @ s - x @ w.T)) / len(x)
    ),
    "eszsl": lambda m, x, s, y, w: (
        squared(x @ w.T @ s.T - y) / len(x)
        + m.visual_penalty * squared(s @ w)
        + m.semantic_penalty * squared(x @ w.T) / len(x)
        + m.visual_penalty * m.semantic_penalty * squared(w)
    ),
}


@pytest.mark.parametrize("name", LOSSES)
def test_closed_forms_zero_the_gradient_of_their_loss(name):
    dataset, prototypes = planted()
    features, labels = dataset.samples.batch(slice(None))
    data = [
        torch.tensor(each, dtype=torch.float64)
        for each in (features, prototypes.vectors, np.eye(70)[labels])
    ]
    model = MODELS[name](**dict.fromkeys(MODELS[name].GRID, 0.05)).fit(dataset.samples, prototypes)

    def slope(weights):
        weights = torch.tensor(weights, requires_grad=True)
        LOSSES[name](model, *data, weights).backward()
        return weights.grad.abs().max()

    assert slope(model.weights_) < 1e-6
    assert slope(model.weights_ * 1.01) > 1e-4


@pytest.mark.parametrize(
    ("loss", "curvature"),
    [(networks.softmax_loss, 1 / 70), (networks.squared_hinge_loss, 0.5)],
)
def test_seen_classifiers_come_close_to_their_optimum(loss, curvature):
    samples = planted()[0].samples
    features, labels = map(torch.tensor, samples.batch(slice(None)))

    def slope(weights):
        weights = torch.tensor(weights, requires_grad=True)
        (loss(features @ weights.T, labels) / len(labels) + 0.005 * squared(weights)).backward()
        return weights.grad.norm()

    fitted = networks.fit_classifiers(samples, loss, curvature, 0.01)
    assert slope(fitted) < 0.02 * slope(0 * fitted)


def accuracies(features, labels, vectors, ks):
    samples = Samples(
        np.array(features, float), np.arange(len(labels)), np.array(labels), len(vectors)
    )
    prototypes = Prototypes(list("abcd")[: len(vectors)], np.array(vectors, float))
    return class_accuracies(DotProduct(), samples, prototypes, ks).tolist()


def test_accuracy_is_per_class():
    features = [[3, 2, 1]] * 3 + [[2, 3, 1], [3, 2, 1], [3, 2, 1]]
    assert accuracies(features, [0, 0, 0, 0, 1, 2], np.eye(3), (1, 2)) == [
        [75, 0, 0],
        [100, 100, 0],
    ]


def test_twins_share_credit_and_a_zero_prototype_gets_none():
    vectors = [[1, 0], [1, 0], [0, 0], [0, 1]]
    features = [[1, 0], [1, 0], [-1, -1], [-2, -1]]
    assert accuracies(features, [0, 1, 2, 3], vectors, (1, 5)) == [
        [50, 50, 0, 100],
        [100, 100, 0, 100],
    ]


def test_named_validation_classes_are_the_ones_held_out():
    dataset, prototypes = planted(noise=0.01)
    dataset = replace(dataset, validation=np.array([0, 1]))
    assert evaluate(MODELS["ridge-s2v"](), dataset, prototypes).validation_top1 == 100
    prototypes.vectors[1] = prototypes.vectors[0]
    assert evaluate(MODELS["ridge-s2v"](), dataset, prototypes).validation_top1 == 50


@pytest.mark.parametrize("normalised", [True, False])
def test_a_class_of_many_words_scores_the_mean_of_its_best(normalised):
    rng = np.random.default_rng(0)
    words, rows = rng.normal(size=(6, 4)), np.array([[0, 1, 2], [3, -1, -1], [2, 4, 5], [0, 5, -1]])
    weights, features = rng.normal(size=(4, 7)), rng.normal(size=(5, 7))
    model = MODELS["multi-prototype"](top=2, normalised=normalised)
    scorer = model.with_learned({"weights_": weights}).scorer(
        Prototypes("abcd", words[:4], words, rows)
    )
    images = (
        normalise_rows(normalise_rows(words) @ weights)
        if normalised
        else normalise_rows(words) @ weights
    )
    expected = [[np.sort(images[own[own >= 0]] @ x)[-2:].mean() for own in rows] for x in features]
    np.testing.assert_allclose(scorer(features), expected)


def test_validation_takes_an_even_share_of_large_classes():
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [3, 10, 1001]))
    samples = Samples(np.arange(1014.0)[:, None], np.arange(1014), labels, 3).at_most(10)
    assert samples.counts.tolist() == [3, 10, 10]
    assert np.ptp(samples.features[samples.labels == 2]) > 850


def test_too_few_seen_classes_is_an_error():
    dataset, prototypes = planted()
    with pytest.raises(DatasetError, match="only 3 seen classes"):
        evaluate(MODELS["ridge-s2v"](), replace(dataset, seen=np.arange(3)), prototypes)


def test_the_ranking_losses_are_the_thesiss():
    triplets = torch.tensor([[0.0, 0.2, 0.4, 0.0], [0.0, 0.0, 0.0, 0.0]])
    for name, loss in (("devise", 0.6), ("sje", 0.4), ("ale", 0.6 * (1 + 1 / 2 + 1 / 3) / 3)):
        assert MODELS[name].image_losses(triplets).tolist() == pytest.approx([loss, 0])


def test_semantic_margins_are_rescaled_mahalanobis_distances():
    from scipy.spatial.distance import pdist, squareform
    from sklearn.covariance import LedoitWolf

    vectors = np.random.default_rng(0).normal(size=(12, 20)) * np.arange(1, 21)
    distances = pdist(vectors, "mahalanobis", VI=LedoitWolf().fit(vectors).precision_)
    expected = 0.5 + 0.15 * (distances - distances.mean()) / distances.std()
    margins = triplet.semantic_margins(vectors, 0.5, 0.15)
    np.testing.assert_allclose(squareform(margins, checks=False), expected, atol=1e-6)


def test_relevance_is_measured_from_each_classs_own_centre():
    samples = planted()[0].samples
    own = samples.of_classes(np.array([5])).batch(slice(None))[0]
    distances = np.linalg.norm(own - own.mean(axis=0), axis=1)
    _, means, deviations = triplet.class_distances(samples)
    assert (means[5], deviations[5]) == pytest.approx((distances.mean(), distances.std()), 1e-4)


def test_sse_recovers_a_convex_mixture():
    seen = np.random.default_rng(0).normal(size=(4, 9))
    shares = np.array([[0.7, 0, 0.3, 0], [0, 1, 0, 0]])
    np.testing.assert_allclose(sse.mixtures(shares @ seen, seen, 0), shares, atol=1e-3)


def test_sses_loss_ranks_classes_by_their_mixtures():
    """Two opposite classes of one feature each. With the smoothing 2, the mixtures are 3:1."""
    samples = Samples(np.eye(2), np.arange(2), np.arange(2), 2)
    prototypes = Prototypes("ab", np.array([[1.0], [-1.0]]))
    loss = MODELS["sse"](smoothing=2)._loss(samples, prototypes, torch.tensor)
    parameters = {"references": torch.tensor([[0.8, 0], [0.2, 1]]), "weights": torch.ones(2)}
    parameters = {name: value.double() for name, value in parameters.items()}
    found = loss(torch.tensor([[1.0, 0]]).double(), torch.tensor([0]), parameters)
    # The image's shares are 0.8 and 0.2, so ±0.3 around their mean. The margin is 1 - -1.
    true_score = 0.3 * (3 - 1) / 10**0.5
    assert found.item() == pytest.approx(2 - 2 * true_score, abs=1e-4)


def test_the_triplet_loss_is_equation_2_20():
    from scipy.stats import norm

    dataset, prototypes = planted()
    samples, prototypes = dataset.samples.of_classes(np.arange(5)), prototypes.take(np.arange(5))
    features, labels = samples.batch(slice(None))
    rng = np.random.default_rng(0)
    weights, semantic = rng.normal(size=(8, 20)), rng.normal(size=(8, 8))
    margins = triplet.semantic_margins(prototypes.vectors, 0.5, 0.5 * 0.2)

    expected = 0.3 * (np.abs(weights).mean() + np.abs(semantic).mean())
    for image, label in zip(features, labels, strict=True):
        projected = weights @ image
        projected /= 0.7 * (np.linalg.norm(projected) - 1) + 1
        scores = normalise_rows(prototypes.vectors @ semantic.T) @ projected
        hinges = np.delete(np.maximum(margins[label] + scores - scores[label], 0), label)
        own = features[labels == label]
        distances = np.linalg.norm(own - own.mean(axis=0), axis=1)
        distance = np.linalg.norm(image - own.mean(axis=0))
        expected += (
            norm.sf(distance, distances.mean(), distances.std()) * hinges.sum() / len(labels)
        )

    model = MODELS["triplet"](margin=0.5, spread=0.2, rho=0.7, penalty=0.3)
    tensor = partial(as_tensor, device="cpu")
    parameters = {"weights": tensor(weights), "semantic": tensor(semantic)}
    found = model._loss(samples, prototypes, tensor)(tensor(features), tensor(labels), parameters)
    assert found.item() == pytest.approx(expected, rel=1e-4)


def test_gfzsl_scores_are_log_densities():
    from scipy.stats import norm

    dataset, prototypes = planted()
    samples, seen = dataset.samples.of_classes(np.arange(5)), prototypes.take(np.arange(5))
    model = MODELS["gfzsl"](floor=1e-9, penalty=1e-9, variance_penalty=1e-9).fit(samples, seen)
    features, labels = samples.batch(slice(None))
    own = features[labels == 0].astype(float)
    expected = norm.logpdf(features, own.mean(axis=0), own.std(axis=0)).sum(axis=1)
    found = model.scorer(seen)(features)[:, 0] - 10 * np.log(2 * np.pi)
    np.testing.assert_allclose(found, expected, rtol=1e-2, atol=0.05)


@pytest.mark.parametrize("name", ["dap", "iap"])
def test_attribute_models_refuse_word_vectors(name):
    with pytest.raises(DatasetError, match="for attributes"):
        evaluate(MODELS[name](), *planted())


@pytest.mark.parametrize(
    "name",
    ["ale", "sse", "triplet", "conse", "dap", "psr", "sszsl", "f-clswgan", "se-gzsl", "gmmm"],
)
@pytest.mark.slow
def test_models_fit_on_every_device(name, device):
    dataset, prototypes = planted_for(MODELS[name])
    model = MODELS[name](device=device).fit(dataset.samples, prototypes)
    assert all(isinstance(each, np.ndarray) for each in model.learned().values())
    assert class_accuracies(model, dataset.samples, prototypes).mean() > 15  # chance is 1.4


def test_losing_prototypes_does_not_raise_the_validation_accuracy():
    dataset, prototypes = planted()
    fewer = replace(prototypes, vectors=prototypes.vectors * (np.arange(70) >= 40)[:, None])
    assert 25 < evaluate(MODELS["ridge-s2v"](), dataset, fewer).validation_top1 <= 100 * 20 / 60
