import numpy as np
import pytest

from zsl.from_names import scoring
from zsl.from_names.head import Head, softmax

WEIGHTS = scoring.Weights()


def logits_for(favourites, classes, margin):
    logits = np.zeros((len(favourites), classes + 1), np.float32)
    logits[np.arange(len(favourites)), favourites] = margin
    logits[:, -1] = -20
    return logits


def labels_together(logits, features):
    logits = scoring.score_together(logits, scoring.find_neighbours(features), WEIGHTS)
    return logits[:, :-1].argmax(axis=1)


def test_rows_that_are_linear_in_prototypes_are_predicted():
    rng = np.random.default_rng(0)
    prototypes = rng.normal(size=(2010, 8)).astype(np.float32)
    rows = prototypes @ rng.normal(size=(8, 20)).astype(np.float32)
    head = Head.fit(rows[10:], np.zeros(2000), prototypes[10:])
    cosines = (head.predict_rows(prototypes[:10]) * rows[:10]).sum(1) / np.linalg.norm(
        rows[:10], axis=1
    )
    assert cosines.min() > 0.98


def test_a_groups_probability_is_the_weighted_sum_of_its_rows():
    rng = np.random.default_rng(0)
    head = Head.fit(rng.normal(size=(6, 4)), rng.normal(size=6), rng.normal(size=(6, 3)))
    features = rng.normal(size=(300, 4))  # more than one batch
    whole = softmax(features @ head.weights.T + head.biases)
    groups = [np.array([1, 4]), np.zeros(0, int)]
    found = head.probability_of(features, groups, [np.array([1, 0.5]), np.zeros(0)])
    assert found[:, 0] == pytest.approx(whole[:, 1] + whole[:, 4] / 2, abs=1e-6)
    assert not found[:, 1].any()


@pytest.mark.parametrize("images", [1, 2, 9, 300])
def test_neighbours_are_the_nearest_other_images(images):
    features = np.random.default_rng(images).normal(size=(images, 5))
    neighbours = scoring.find_neighbours(features)
    centred = features - features.mean(axis=0)
    for image, found in enumerate(neighbours.images):
        others = [each for each in range(images) if each != image]
        others.sort(
            key=lambda each: -centred[each] @ centred[image] / np.linalg.norm(centred[each])
        )
        assert set(found) == set(others[: scoring.NEIGHBOURS])


def test_a_class_that_narrowly_takes_anothers_photos_gives_them_back():
    truth = np.repeat(np.arange(10), 5)
    logits = logits_for(truth, 10, margin=8)
    logits[truth == 1, 0] = 9
    features = np.random.default_rng(0).normal(size=(50, 200))
    assert (labels_together(logits, features) == truth).all()


@pytest.mark.parametrize("classes", [2, 10, 100])
def test_a_folder_of_one_class_is_not_spread_over_the_list(classes):
    logits = logits_for(np.zeros(500, int), classes, margin=6)
    features = np.random.default_rng(0).normal(size=(500, 50))
    assert not labels_together(logits, features).any()


def test_a_doubtful_photo_follows_those_that_look_like_it():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1], 6)
    features = rng.normal(size=(2, 50))[truth] + rng.normal(0, 0.2, (12, 50))
    logits = logits_for(truth, 100, margin=8)
    logits[0, 2] = 9
    assert (labels_together(logits, features) == truth).all()
