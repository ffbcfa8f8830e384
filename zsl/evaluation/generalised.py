"""Generalised zero-shot learning: images of seen and unseen classes, among all classes.

Models favour the classes they were trained on, so a constant is taken off those classes' scores.
It is chosen with the hyper-parameters, on a split of the training images (thesis 2.6).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from zsl.arrays import Floats, Integers
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError
from zsl.evaluation.accuracy import credit, scored_batches
from zsl.evaluation.selection import IMAGES_PER_VALIDATION_CLASS, make_folds
from zsl.evaluation.training import Training
from zsl.models.base import Model

HELD_OUT_SHARE = 0.2
SEEN_IMAGES_PER_VALIDATION_CLASS = IMAGES_PER_VALIDATION_CLASS // 4
CURVE_POINTS = 60


class Curve(NamedTuple):
    """Point `i` holds the accuracies for any calibration from `gaps[i - 1]` to `gaps[i]`."""

    gaps: Floats
    seen: Floats
    unseen: Floats

    @property
    def harmonic(self) -> Floats:
        return 2 * self.seen * self.unseen / np.maximum(self.seen + self.unseen, 1e-12)

    def at(self, calibration: float) -> list[float]:
        point = np.searchsorted(self.gaps, calibration)
        return [float(each[point]) for each in (self.seen, self.unseen, self.harmonic)]

    def best(self) -> tuple[float, float]:
        """The highest harmonic mean, and a calibration in the middle of those that reach it."""
        tied = np.flatnonzero(self.harmonic == self.harmonic.max())
        point = tied[len(tied) // 2]
        return float(self.harmonic[point]), float(self.gaps[max(point - 1, 0) : point + 1].mean())

    def area(self) -> float:
        return float(np.trapezoid(self.seen, self.unseen)) / 100

    def sketch(self) -> list[list[float]]:
        """Points of unseen and seen accuracy, evenly spaced along the curve."""
        travelled = self.unseen - self.seen
        marks = np.linspace(travelled[0], travelled[-1], CURVE_POINTS)
        points = np.unique(np.searchsorted(travelled, marks).clip(max=len(self.gaps)))
        return np.stack([self.unseen, self.seen], axis=1)[points].round(2).tolist()


@dataclass(frozen=True)
class Task:
    """Labels are rows of `prototypes`, whose first `seen` are those of the seen classes."""

    parts: Sequence[Samples]
    prototypes: Prototypes
    seen: int

    def curve(self, model: Model) -> Curve:
        counts = np.sum([part.counts for part in self.parts], axis=0)
        is_seen = np.arange(len(counts)) < self.seen
        sides = np.where(is_seen, (counts[is_seen] > 0).sum(), (counts[~is_seen] > 0).sum())
        worth = 100 / np.maximum(counts * sides, 1)
        gaps, gains = [], []
        for part in self.parts:
            for scores, labels in scored_batches(model, part, self.prototypes):
                gaps.append(scores[:, is_seen].max(axis=1) - scores[:, ~is_seen].max(axis=1))
                on_own_side = np.where(is_seen == is_seen[labels, None], scores, -np.inf)
                gain = worth[labels] * credit(on_own_side, labels)
                gains.append(np.stack([gain * is_seen[labels], gain * ~is_seen[labels]]))
        distinct, places = np.unique(np.concatenate(gaps), return_inverse=True)
        lost, won = (np.r_[0, np.bincount(places, row).cumsum()] for row in np.hstack(gains))
        return Curve(distinct.astype(np.float64), lost[-1] - lost, won)


def evaluate_generalised(
    model: Model, dataset: Dataset, prototypes: Prototypes, seeds: Sequence[int]
) -> dict[str, Any]:
    """`prototypes` are in the data set's order. Figures are means over the seeds."""
    rest, seen_test = dataset.samples, dataset.seen_test
    if seen_test is None:
        rest, seen_test = _hold_out(rest, dataset.seen, model.seed)
    training = Training.of(replace(dataset, samples=rest), prototypes.known)
    chosen, calibration, validation = _calibrate(model, training, prototypes)

    classes = np.concatenate([dataset.seen, dataset.unseen])
    unseen_test = dataset.samples.where(np.isin(dataset.samples.labels, dataset.unseen))
    parts = [each.of_classes(classes) for each in (seen_test, unseen_test)]
    task = Task(parts, prototypes.take(classes), len(dataset.seen))
    curves = [task.curve(training.fit(replace(chosen, seed=seed), prototypes)) for seed in seeds]

    def figures(at: float) -> dict[str, Any]:
        means = np.mean([curve.at(at) for curve in curves], axis=0).tolist()
        return dict(zip(("seen", "unseen", "harmonic"), means, strict=True))

    return figures(calibration) | {
        "uncalibrated": figures(0),
        "ausuc": float(np.mean([curve.area() for curve in curves])),
        "calibration": calibration,
        "chosen": {name: getattr(chosen, name) for name in chosen.GRID},
        "validation_harmonic": validation,
        "seen_test_images": len(seen_test),
        "curve": curves[0].sketch(),
    }


def _calibrate(
    model: Model, training: Training, prototypes: Prototypes
) -> tuple[Model, float, float]:
    fold = make_folds(model, training.samples, training.validation)[0]
    kept, order = np.arange(len(fold.kept)), np.concatenate([fold.kept, fold.held_out])
    fitted_on, seen = _hold_out(fold.training, kept, model.seed)
    parts = [
        replace(seen.at_most(SEEN_IMAGES_PER_VALIDATION_CLASS), classes=len(order)),
        replace(fold.validation, labels=fold.validation.labels + len(kept), classes=len(order)),
    ]
    task = Task(parts, prototypes.take(training.classes[order]), len(kept))
    tried = (
        (*task.curve(candidate).best(), replace(candidate))
        for candidate in model.sweep(fitted_on, task.prototypes.take(kept))
    )
    harmonic, calibration, chosen = max(tried, key=lambda each: each[0])
    return chosen, calibration, harmonic


def _hold_out(samples: Samples, classes: Integers, seed: int) -> tuple[Samples, Samples]:
    """The rest, and a fifth of each of these classes' images."""
    rng, held = np.random.default_rng(seed), np.zeros(len(samples), bool)
    for label in classes:
        own = rng.permutation(np.flatnonzero(samples.labels == label))
        held[own[: round(len(own) * HELD_OUT_SHARE)]] = True
    if not held.any():
        raise DatasetError("generalised scores need seen classes with at least 3 images")
    return samples.where(~held), samples.where(held)
