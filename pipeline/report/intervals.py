"""Bootstrap confidence intervals, which draw the classes again with replacement."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

DRAWS = 2000

# For each split, a figure by class.
ByClass = Sequence[Mapping[str, float]]


class Interval(NamedTuple):
    """A mean, and the ends of its 95% confidence interval."""

    mean: float
    low: float
    high: float


def interval(splits: ByClass) -> Interval:
    """Bootstrap the mean over splits. A class is drawn once for all the splits that test it."""
    ids = sorted({class_id for split in splits for class_id in split})
    # (classes, splits), with NaN where a split does not test a class
    table = np.array([[split.get(class_id, np.nan) for split in splits] for class_id in ids], float)
    # (draws, classes): how often each draw takes each class
    draws = np.random.default_rng(0).multinomial(len(ids), np.full(len(ids), 1 / len(ids)), DRAWS)
    # Both (draws, splits). A split with no class in a draw is left out of that draw's mean.
    sums = draws @ np.nan_to_num(table)
    sizes = draws @ np.isfinite(table).astype(float)
    means = (sums / np.maximum(sizes, 1)).sum(axis=1) / (sizes > 0).sum(axis=1)
    low, high = np.percentile(means, [2.5, 97.5]).tolist()
    return Interval(float(np.nanmean(table, axis=0).mean()), low, high)


def paired_difference(first: ByClass, second: ByClass) -> Interval:
    """Bootstrap `first` minus `second`, class by class."""
    differences = []
    for left, right in zip(first, second, strict=True):
        differences.append({class_id: left[class_id] - right[class_id] for class_id in left})
    return interval(differences)
