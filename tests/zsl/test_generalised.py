from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.zsl.planted import DotProduct, planted
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.evaluation.generalised import GeneralisedTask
from zsl.evaluation.protocol import evaluate
from zsl.models import MODELS


@given(st.integers(0, 1000), st.floats(-1, 1))
def test_a_point_of_the_curve_is_the_accuracy_with_that_calibration(seed, calibration):
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(7), rng.integers(7, size=40)]
    vectors = rng.normal(size=(7, 5)) * (np.arange(7) != seed % 7)[:, None]  # one is unknown
    samples = Samples(vectors[labels] + rng.normal(size=(47, 5)), np.arange(47), labels, 7)
    curve = GeneralisedTask([samples], Prototypes("abcdefg", vectors), seen=4).curve(DotProduct())
    scores = samples.batch(slice(None))[0] @ vectors.T - calibration * (np.arange(7) < 4)
    scores[:, seed % 7] = -np.inf
    by_class = 100 * np.bincount(labels, scores.argmax(axis=1) == labels) / samples.counts
    seen, unseen = by_class[:4].mean(), by_class[4:].mean()
    harmonic = 2 * seen * unseen / (seen + unseen or 1)
    assert curve.at(calibration) == pytest.approx([seen, unseen, harmonic], abs=1e-6)
    assert curve.at(curve.best()[1])[2] == curve.harmonic.max()
    assert (curve.unseen[0], curve.seen[-1]) == (0, 0)


def test_a_perfect_model_has_the_whole_area():
    samples = Samples(np.eye(4), np.arange(4), np.arange(4), 4)
    curve = GeneralisedTask([samples], Prototypes("abcd", np.eye(4)), seen=2).curve(DotProduct())
    assert (curve.area(), curve.at(0)) == (100, [100, 100, 100])


def test_asking_for_generalised_scores_changes_no_other():
    plain = evaluate(MODELS["ridge-s2v"](), *planted())
    both = evaluate(MODELS["ridge-s2v"](), *planted(), generalised=True)
    assert replace(both, generalised=None) == plain
    assert both.generalised["harmonic"] > 60


def test_single_images_cannot_be_held_out():
    dataset, prototypes = planted()
    dataset = replace(dataset, samples=dataset.samples.at_most(2))
    with pytest.raises(DatasetError, match="at least 3 images"):
        evaluate(MODELS["ridge-s2v"](), dataset, prototypes, generalised=True)
