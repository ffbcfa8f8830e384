"""Generalised zero-shot learning: images of seen and unseen classes, among all classes.

That constant is the calibration, as in the calibrated stacking of Chao et al.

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
from zsl.errors import DatasetError, ModelError
from zsl.evaluation.accuracy import scored_batches, top_k_hits
from zsl.evaluation.training import IMAGES_PER_VALIDATION_CLASS, Training, make_folds
from zsl.models.base import Model, Progress, no_progress, part_of

CURVE_POINTS = 60
HELD_OUT_SHARE = 0.2
SEEN_IMAGES_PER_VALIDATION_CLASS = IMAGES_PER_VALIDATION_CLASS // 4


class Curve(NamedTuple):
    """Point `i` holds the accuracies for any calibration from `gaps[i - 1]` to `gaps[i]`.

    An image's gap is its best seen score less its best unseen score. `gaps` is sorted, and is one
    shorter than `seen` and `unseen`, which are mean per-class accuracies in percent.
    """

    gaps: Floats
    seen: Floats
    unseen: Floats

    @property
    def harmonic(self) -> Floats:
        """The harmonic mean of the two accuracies at each point."""
        return 2 * self.seen * self.unseen / np.maximum(self.seen + self.unseen, 1e-12)

    def at(self, calibration: float) -> list[float]:
        """The seen accuracy, the unseen accuracy and their harmonic mean with this calibration."""
        point = np.searchsorted(self.gaps, calibration)
        return [float(self.seen[point]), float(self.unseen[point]), float(self.harmonic[point])]

    def best(self) -> tuple[float, float]:
        """The highest harmonic mean, and a calibration in the middle of those that reach it."""
        harmonic = self.harmonic
        tied = np.flatnonzero(harmonic == harmonic.max())
        point = tied[len(tied) // 2]
        interval = self.gaps[max(point - 1, 0) : point + 1]
        return float(harmonic[point]), float(interval.mean())

    def area(self) -> float:
        """The area under the seen-unseen curve (AUSUC), in percent."""
        return float(np.trapezoid(self.seen, self.unseen)) / 100

    def plot_points(self) -> list[list[float]]:
        """A few points of unseen and seen accuracy, evenly spaced along the curve."""
        positions = self.unseen - self.seen  # never falls along the curve
        targets = np.linspace(positions[0], positions[-1], CURVE_POINTS)
        points = np.unique(np.searchsorted(positions, targets).clip(max=len(self.gaps)))
        return np.stack([self.unseen, self.seen], axis=1)[points].round(2).tolist()


@dataclass(frozen=True)
class GeneralisedTask:
    """Images to classify among seen and unseen classes together.

    Labels are rows of `prototypes`, whose first `seen` rows are those of the seen classes.
    """

    parts: Sequence[Samples]
    prototypes: Prototypes
    seen: int

    def curve(self, model: Model) -> Curve:
        """The fitted model's accuracies for every calibration, from one pass over the images."""
        counts = np.sum([part.counts for part in self.parts], axis=0)
        is_seen = np.arange(len(counts)) < self.seen
        seen_classes = np.count_nonzero(counts[is_seen])
        unseen_classes = np.count_nonzero(counts[~is_seen])
        classes_on_side = np.where(is_seen, seen_classes, unseen_classes)
        # What one correct image of each class adds to its side's mean per-class accuracy.
        image_weights = 100 / np.maximum(counts * classes_on_side, 1)

        gaps, seen_hits, unseen_hits = [], [], []
        for part in self.parts:
            for scores, labels in scored_batches(model, part, self.prototypes):
                gaps.append(scores[:, is_seen].max(axis=1) - scores[:, ~is_seen].max(axis=1))
                # An image can be right only if it is right among the classes of its own side.
                image_is_seen = is_seen[labels]
                own_side_scores = np.where(is_seen == image_is_seen[:, None], scores, -np.inf)
                hits = image_weights[labels] * top_k_hits(own_side_scores, labels)
                seen_hits.append(np.where(image_is_seen, hits, 0))
                unseen_hits.append(np.where(image_is_seen, 0, hits))

        # Once the calibration passes an image's gap, the image is given an unseen class.
        distinct_gaps, gap_numbers = np.unique(np.concatenate(gaps), return_inverse=True)

        def cumulative(hits: Floats) -> Floats:
            hits_by_gap = np.bincount(gap_numbers, weights=hits)
            return np.concatenate([[0], hits_by_gap.cumsum()])

        seen_lost = cumulative(np.concatenate(seen_hits))
        return Curve(
            gaps=distinct_gaps.astype(np.float64),
            seen=seen_lost[-1] - seen_lost,
            unseen=cumulative(np.concatenate(unseen_hits)),
        )


def evaluate_generalised(
    model: Model,
    dataset: Dataset,
    prototypes: Prototypes,
    seeds: Sequence[int],
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Choose hyper-parameters and a calibration, then score seen and unseen test images.

    `prototypes` are in the data set's order. Figures are means over the seeds.
    """
    if dataset.seen_test is None:
        samples, seen_test = _hold_out(dataset.samples, dataset.seen, model.seed)
    else:
        samples, seen_test = dataset.samples, dataset.seen_test
    training = Training.of(replace(dataset, samples=samples), prototypes.known)
    choice = _calibrate(model, training, prototypes, part_of(progress, 0, 2))

    classes = np.concatenate([dataset.seen, dataset.unseen])
    unseen_test = dataset.samples.where(np.isin(dataset.samples.labels, dataset.unseen))
    task = GeneralisedTask(
        parts=[seen_test.of_classes(classes), unseen_test.of_classes(classes)],
        prototypes=prototypes.take(classes),
        seen=len(dataset.seen),
    )
    curves = []
    for run, seed in enumerate(seeds):
        run_progress = part_of(part_of(progress, 1, 2), run, len(seeds))
        fitted = training.fit(replace(choice.model, seed=seed, progress=run_progress), prototypes)
        curves.append(task.curve(fitted))
        run_progress(1)

    return {
        **_mean_accuracies(curves, choice.calibration),
        "uncalibrated": _mean_accuracies(curves, 0),
        "ausuc": float(np.mean([curve.area() for curve in curves])),
        "calibration": choice.calibration,
        "chosen": choice.model.grid_point(),
        "validation_harmonic": choice.harmonic,
        "seen_test_images": len(seen_test),
        "curve": curves[0].plot_points(),
    }


def _mean_accuracies(curves: Sequence[Curve], calibration: float) -> dict[str, float]:
    seen, unseen, harmonic = np.mean([curve.at(calibration) for curve in curves], axis=0).tolist()
    return {"seen": seen, "unseen": unseen, "harmonic": harmonic}


class _Choice(NamedTuple):
    model: Model  # not fitted
    calibration: float
    harmonic: float  # on the validation images


def _calibrate(
    model: Model, training: Training, prototypes: Prototypes, progress: Progress
) -> _Choice:
    """The grid point and calibration with the best harmonic mean on the first validation fold."""
    fold = make_folds(model, training.samples, training.validation)[0]
    # The fold's kept classes count as seen and come first; its held-out classes count as unseen.
    classes = np.concatenate([fold.kept, fold.held_out])
    seen = np.arange(len(fold.kept))
    fitting_images, seen_images = _hold_out(fold.training, seen, model.seed)
    seen_images = seen_images.at_most(SEEN_IMAGES_PER_VALIDATION_CLASS)
    unseen_labels = fold.validation.labels + len(seen)
    task = GeneralisedTask(
        parts=[
            replace(seen_images, classes=len(classes)),
            replace(fold.validation, labels=unseen_labels, classes=len(classes)),
        ],
        prototypes=prototypes.take(training.classes[classes]),
        seen=len(seen),
    )
    choices: list[_Choice] = []
    failures: list[ModelError] = []
    for candidate in model.sweep(fitting_images, task.prototypes.take(seen)):
        progress((len(choices) + len(failures)) / model.grid_size())
        try:
            harmonic, calibration = task.curve(candidate).best()
        except ModelError as error:
            model.skip(error)
            failures.append(error)
            continue
        unfitted = replace(candidate)  # a copy without the learned arrays, which may be large
        choices.append(_Choice(unfitted, calibration, harmonic))
    if not choices:
        raise failures[0]
    return max(choices, key=lambda choice: choice.harmonic - choice.model.required_gain())


def _hold_out(samples: Samples, classes: Integers, seed: int) -> tuple[Samples, Samples]:
    """Split off a random fifth of each of these classes' images: (the rest, that fifth)."""
    rng = np.random.default_rng(seed)
    is_held_out = np.zeros(len(samples), bool)
    for label in classes:
        shuffled = rng.permutation(np.flatnonzero(samples.labels == label))
        count = round(len(shuffled) * HELD_OUT_SHARE)
        is_held_out[shuffled[:count]] = True
    if not is_held_out.any():
        raise DatasetError("generalised scores need seen classes with at least 3 images")
    return samples.where(~is_held_out), samples.where(is_held_out)
