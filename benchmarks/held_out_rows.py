"""Scoring prototypes on a classifier's rows, with 500 of its 21,841 classes held out at a time."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from pipeline.labelling.options import DEFAULT_BACKBONE
from pipeline.report.statistics import Interval
from zsl.arrays import Floats, Integers, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.evaluation.training import make_folds, select
from zsl.features.classifier_rows import load_classifier_rows
from zsl.models.base import Model
from zsl.models.ridge import RidgeSemanticToVisual

HELD_OUT = 500
VALIDATION_CLASSES = 2000


@dataclass
class Rows:
    """The classes, in two fixed halves: settings are chosen on one, and the other is tested."""

    ids: list[str]
    weights: Floats

    @classmethod
    def load(cls) -> "Rows":
        rows = load_classifier_rows(DEFAULT_BACKBONE)
        return cls(rows.ids, normalise_rows(rows.weights))

    @cached_property
    def is_test(self) -> Integers:
        return np.array([zlib.crc32(synset.encode()) % 2 == 1 for synset in self.ids])

    def draws(self, classes: Integers, count: int) -> list[Integers]:
        """Disjoint sets of 500 of those classes that are in the test half."""
        order = np.random.default_rng(0).permutation(classes[self.is_test[classes]])
        return np.split(order[: count * HELD_OUT], count)

    def tuned_ridge(self, prototypes: Prototypes) -> Model:
        """ridge-s2v with the penalty that does best on classes of the other half."""
        usable = np.flatnonzero(prototypes.known)
        candidates = np.flatnonzero(~self.is_test[usable])
        validation = np.random.default_rng(0).permutation(candidates)[:VALIDATION_CLASSES]
        model = RidgeSemanticToVisual()
        folds = make_folds(model, self._samples.of_classes(usable), np.sort(validation))
        return select(model, prototypes.take(usable), folds[:1])[0]

    def top1(self, model: Model, prototypes: Prototypes, *held_out: Integers) -> list[float]:
        """Fit on all other classes, and score each set. A class without a prototype is wrong."""
        seen = np.setdiff1d(np.flatnonzero(prototypes.known), np.concatenate(held_out))
        model.fit(self._samples.of_classes(seen), prototypes.take(seen))
        accuracies = []
        for unseen in held_out:
            scores = model.scorer(prototypes.take(unseen))(self.weights[unseen])
            scores[:, ~prototypes.known[unseen]] = -np.inf
            accuracies.append(100 * float(np.mean(scores.argmax(axis=1) == np.arange(len(unseen)))))
        return accuracies

    @cached_property
    def _samples(self) -> Samples:
        every_class = np.arange(len(self.ids))
        return Samples(self.weights, every_class, every_class, len(self.ids))


def mean_interval(values: Floats) -> Interval:
    """The mean of independent draws, with its 95% interval by Student's t."""
    mean = float(values.mean())
    margin = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return Interval(mean, mean - margin, mean + margin)
