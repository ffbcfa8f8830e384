import numpy as np
import pytest

from embeddings.recipes.class_vectors import Definitions
from embeddings.recipes.lexicon import Sentence
from embeddings.recipes.word_weights import PENALTY, ClassMeans, loss_and_gradient, visualness_of


def test_the_gradient_is_that_of_the_thesis_loss():
    import torch

    rng = np.random.default_rng(0)
    words = [rng.normal(size=(size, 4)) for size in rng.integers(1, 6, 9)]
    labels = np.repeat(np.arange(9), rng.integers(1, 5, 9))
    features, start = rng.normal(size=(len(labels), 3)), rng.normal(size=4)

    attention, x = torch.tensor(start, requires_grad=True), torch.tensor(features)
    sums = [(each @ attention).softmax(0) @ each for each in map(torch.tensor, words)]
    t = torch.nn.functional.normalize(torch.stack(sums))[labels]
    ridge = torch.linalg.solve(t.T @ t + PENALTY * len(x) * torch.eye(4), t.T @ x)
    ((x - t @ ridge).square().sum() / len(x) + PENALTY * ridge.square().sum()).backward()

    means = np.array([features[labels == label].mean(axis=0) for label in range(9)])
    definitions = Definitions([Sentence(("w",) * len(each), each, each[0]) for each in words])
    _, gradient = loss_and_gradient(start, definitions, ClassMeans(means, np.bincount(labels)))
    np.testing.assert_allclose(gradient, attention.grad, atol=1e-5)


def test_visualness_is_minus_the_mean_distance_from_the_centre():
    assert visualness_of(np.array([[0, 0], [0, 0], [9, 12]])) == pytest.approx(-(5 + 5 + 10) / 3)
