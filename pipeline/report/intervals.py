"""Confidence intervals, by drawing classes again with replacement."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

DRAWS = 2000

# For each split, a figure by class.
ByClass = Sequence[Mapping[str, float]]


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def interval(splits: ByClass) -> Interval:
    """95%, of the mean over splits. A class is drawn once for all the splits that test it."""
    ids = sorted({each for split in splits for each in split})
    table = np.array([[split.get(each, np.nan) for split in splits] for each in ids], float)
    draws = np.random.default_rng(0).multinomial(len(ids), np.full(len(ids), 1 / len(ids)), DRAWS)
    sums, sizes = draws @ np.nan_to_num(table), draws @ np.isfinite(table).astype(float)
    means = (sums / np.maximum(sizes, 1)).sum(axis=1) / (sizes > 0).sum(axis=1)
    low, high = np.percentile(means, [2.5, 97.5]).tolist()
    return Interval(float(np.nanmean(table, axis=0).mean()), low, high)


def paired_difference(first: ByClass, second: ByClass) -> Interval:
    pairs = zip(first, second, strict=True)
    return interval([{each: own[each] - other[each] for each in own} for own, other in pairs])
