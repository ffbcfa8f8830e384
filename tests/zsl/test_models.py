from dataclasses import replace

import numpy as np
import pytest
import torch

from zsl.arrays import unit_rows
from zsl.datasets import samples as samples_module
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.evaluation.accuracy import class_accuracies
from zsl.evaluation.protocol import evaluate
from zsl.models import MODELS, linear_classifier


def planted(noise=0.3):
    """Features are a linear picture of the prototypes; classes differ in size."""
    rng = np.random.default_rng(0)
    prototypes = Prototypes(
        [f"c{n}" for n in range(70)], rng.normal(size=(70, 8)).astype("f4")
    ).normalised()
    labels = np.repeat(np.arange(70), rng.integers(3, 12, 70))
    features = prototypes.vectors[labels] @ rng.normal(size=(8, 20)) + rng.normal(
        0, noise, (len(labels), 20)
    )
    samples = Samples(features, np.arange(len(labels)), labels, 70)
    return Dataset(
        prototypes.ids, samples, np.arange(60), np.arange(60, 70), np.arange(0)
    ), prototypes


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(samples_module, "BATCH_SIZE", 200)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_recognises_unseen_classes(name):
    scores = evaluate(MODELS[name](), *planted(), runs=2)
    assert 70 < scores.top1 <= scores.top5  # chance is 10
    assert len(scores.top1_runs) == (2 if MODELS[name].STOCHASTIC else 1)


@pytest.mark.parametrize("name", MODELS)
def test_a_sweep_gives_the_models_that_fit_would(name):
    dataset, prototypes = planted()
    swept = list(MODELS[name]().sweep(dataset.samples, prototypes))
    assert len(swept) == np.prod([len(values) for values in MODELS[name].GRID.values()])
    features, _ = dataset.samples.batch(slice(20))
    for model in (swept[0], swept[-2]):
        fresh = replace(model)
        assert fresh.fit(dataset.samples, prototypes) is fresh
        np.testing.assert_allclose(
            model.scorer(prototypes)(features), fresh.scorer(prototypes)(features), atol=1e-5
        )


@pytest.mark.parametrize("name", MODELS)
def test_unseen_images_and_prototypes_change_no_choice(name):
    dataset, prototypes = planted(noise=1)
    before = evaluate(MODELS[name](), dataset, prototypes, runs=1)
    dataset.samples.features[dataset.samples.labels >= 60] *= -1
    prototypes.vectors[60:] = prototypes.vectors[60:][::-1]
    after = evaluate(MODELS[name](), dataset, prototypes, runs=1)
    assert (after.chosen, after.validation_top1) == (before.chosen, before.validation_top1)
    assert after.top1 < before.top1


def squared(matrix):
    return matrix.square().sum()


# x: features, s: prototypes, y: one-hot labels, w: weights; equations 1.38, 1.24 and 1.35.
LOSSES = {
    "ridge-s2v": lambda m, x, s, y, w: squared(x - y @ s @ w) / len(x) + m.penalty * squared(w),
    "ridge-v2s": lambda m, x, s, y, w: squared(x @ w.T - y @ s) / len(x) + m.penalty * squared(w),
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
    [(linear_classifier.softmax_loss, 1 / 70), (linear_classifier.squared_hinge_loss, 0.5)],
)
def test_seen_classifiers_come_close_to_their_optimum(loss, curvature):
    samples = planted()[0].samples
    features, labels = map(torch.tensor, samples.batch(slice(None)))

    def slope(weights):
        weights = torch.tensor(weights, requires_grad=True)
        (loss(features @ weights.T, labels) / len(labels) + 0.005 * squared(weights)).backward()
        return weights.grad.norm()

    fitted = linear_classifier.fit_classifiers(samples, loss, curvature, 0.01)
    assert slope(fitted) < 0.02 * slope(0 * fitted)


class DotProduct:
    def scorer(self, prototypes):
        return lambda features: features @ prototypes.vectors.T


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
    images = unit_rows(unit_rows(words) @ weights) if normalised else unit_rows(words) @ weights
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
