"""Confidence intervals by the bootstrap, and a paired permutation test, both over classes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

DRAWS = 2000

# For each split, a figure by class.
ByClass = Sequence[Mapping[str, float]]

EXACT_UP_TO = 14  # classes; with more, the signs are drawn at random
BATCHES = 20
BATCH_SIZE = 1000
ROUNDING = 1e-9  # in points of accuracy; smaller differences are ties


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


def paired_p_value(first: ByClass, second: ByClass) -> float:
    """The two-sided p-value of the difference between two means over splits.

    It swaps the two accuracies of each class at random. A class is swapped in all its splits
    at once, since they test it on the same images.
    """
    # What each class adds to the difference between the means.
    by_class: defaultdict[str, float] = defaultdict(float)
    for left, right in zip(first, second, strict=True):
        for class_id in left:
            by_class[class_id] += (left[class_id] - right[class_id]) / len(left) / len(first)
    terms = np.array([term for _, term in sorted(by_class.items()) if abs(term) > ROUNDING])
    sums = np.concatenate([signs @ terms for signs in _signs(len(terms))])
    return float(np.mean(np.abs(sums) >= abs(terms.sum()) - ROUNDING))


def _signs(classes: int) -> Iterator[NDArray[np.float64]]:
    """Batches of rows, each of which has -1 for the classes that it swaps and 1 for the others."""
    if classes <= EXACT_UP_TO:
        yield np.array(list(product([1.0, -1.0], repeat=classes)))
        return
    yield np.ones((1, classes))  # what was observed counts too, so that p is never 0
    rng = np.random.default_rng(0)
    for _ in range(BATCHES):
        yield rng.choice([1.0, -1.0], (BATCH_SIZE, classes))
