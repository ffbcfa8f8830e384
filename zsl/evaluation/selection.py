"""Choosing hyper-parameters on seen classes that are held out as if they were unseen."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np

from zsl.arrays import Integers
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.evaluation.accuracy import class_accuracies
from zsl.models.base import Model

FOLDS = 5  # a fold is a fifth of the seen classes: the thesis's 200 of ImageNet's 1,000
MIN_CLASSES_PER_SIDE = 2


def draw_folds(classes: int, count: int, seed: int) -> list[Integers]:
    """Up to `count` disjoint sets of class numbers."""
    order = np.random.default_rng(seed).permutation(classes)
    folds = np.array_split(order, min(FOLDS, classes // MIN_CLASSES_PER_SIDE))
    return [np.sort(fold) for fold in folds[:count]]


def select(
    model: Model,
    samples: Samples,
    prototypes: Prototypes,
    folds: list[Integers],
    progress: Callable[[float], None],
) -> tuple[Model, float]:
    """The best point of the model's grid, not fitted, and its mean top-1 over the folds."""
    accuracies = defaultdict(list)
    total = len(folds) * prod(len(values) for values in model.GRID.values())
    done = 0
    for held_out in folds:
        kept = np.setdiff1d(np.arange(samples.classes), held_out)
        validation = samples.of_classes(held_out), prototypes.take(held_out)
        for candidate in model.sweep(samples.of_classes(kept), prototypes.take(kept)):
            point = tuple(getattr(candidate, name) for name in model.GRID)
            accuracies[point].append(class_accuracies(candidate, *validation).mean())
            done += 1
            progress(done / total)
    means = {point: float(np.mean(values)) for point, values in accuracies.items()}
    # On easy tasks many points tie, and those at the ends of the tie are next to worse ones.
    best = [point for point, mean in means.items() if mean == max(means.values())]
    point = best[len(best) // 2]
    return replace(model, **dict(zip(model.GRID, point, strict=True))), means[point]
