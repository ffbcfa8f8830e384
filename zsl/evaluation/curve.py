"""The trade-off between seen and unseen accuracy, as a constant is taken off seen classes' scores.

That constant is the calibration, as in the calibrated stacking of Chao et al.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.evaluation.accuracy import scored_batches, top_k_hits
from zsl.models.base import Model

CURVE_POINTS = 60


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
