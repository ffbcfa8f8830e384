import numpy as np
import pytest

from zsl.from_names.folder import present_together, rank_together
from zsl.from_names.head import Head, softmax
from zsl.from_names.image_text import ImageTextWeights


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


def logits_for(favourites, classes, margin):
    return margin * np.eye(classes, dtype=np.float32)[favourites]


def test_in_an_even_folder_a_class_gives_back_what_it_narrowly_took():
    truth = np.repeat(np.arange(30), 5)
    logits = logits_for(truth, 30, margin=8)
    logits[truth == 1, 0] = 9
    assert (rank_together(logits).argmax(axis=1) == truth).all()


@pytest.mark.parametrize("classes", [1, 2, 10, 100])
def test_a_folder_of_one_class_is_not_spread_over_the_list(classes):
    assert not rank_together(logits_for(np.zeros(500, int), classes, 1)).argmax(axis=1).any()


@pytest.mark.parametrize("counts", [(36, 4), (30, 8, 2), (100, 20, 5, 1, 1)])
def test_a_lopsided_folder_keeps_its_narrow_labels(counts):
    truth = np.repeat(np.arange(len(counts)), counts)
    assert (rank_together(logits_for(truth, len(counts), 0.5)).argmax(axis=1) == truth).all()


def test_a_stray_label_joins_the_few_classes_in_use_unless_it_is_sure():
    logits = logits_for(np.repeat([0, 1], 10), 100, margin=8)
    logits[0, 50] = 9
    logits[1, 60] = 25
    assert rank_together(logits).argmax(axis=1)[:3].tolist() == [0, 60, 0]


@pytest.mark.parametrize("seed", range(5))
def test_the_folder_never_turns_a_yes_into_a_no(seed):
    present = np.random.default_rng(seed).normal(seed, 3, (50, 4)).astype(np.float32)
    assert (present_together(present, ImageTextWeights())[present > 0] > 0).all()
