"""The seen side of a data set, on which every choice is made with held-out classes."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Integers
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import DatasetError, ModelError
from zsl.evaluation.accuracy import class_accuracies
from zsl.models.base import Model

FOLDS = 5  # a fold is a fifth of the seen classes: the thesis's 200 of ImageNet's 1,000
MIN_CLASSES_PER_SIDE = 2
IMAGES_PER_VALIDATION_CLASS = 100  # as many as ImageNet-500 tests on


class Fold(NamedTuple):
    """A split of the seen classes. Each side's samples are labelled by position in that side."""

    kept: Integers  # class numbers
    held_out: Integers
    training: Samples
    validation: Samples


def draw_folds(classes: int, count: int, seed: int) -> list[Integers]:
    """Up to `count` disjoint sets of class numbers."""
    order = np.random.default_rng(seed).permutation(classes)
    folds = np.array_split(order, min(FOLDS, classes // MIN_CLASSES_PER_SIDE))
    return [np.sort(fold) for fold in folds[:count]]


def make_folds(model: Model, samples: Samples, named: Integers | None) -> list[Fold]:
    """Validation folds: the `named` classes first if there are any, then random draws."""
    classes = samples.classes
    if named is not None and min(len(named), classes - len(named)) < MIN_CLASSES_PER_SIDE:
        raise DatasetError(
            f"{len(named)} of the {classes} usable seen classes are marked for validation; "
            f"at least {MIN_CLASSES_PER_SIDE} must be, and {MIN_CLASSES_PER_SIDE} must not"
        )
    if classes < 2 * MIN_CLASSES_PER_SIDE:
        raise DatasetError(
            f"only {classes} seen classes have both images and a prototype; "
            f"choosing hyper-parameters takes at least {2 * MIN_CLASSES_PER_SIDE}"
        )
    held_out_sets = draw_folds(classes, model.VALIDATION_FOLDS, model.seed)
    if named is not None:
        if samples.counts[named].sum() >= model.MIN_VALIDATION_IMAGES:
            held_out_sets = held_out_sets[: model.MIN_FOLDS - 1]
        held_out_sets = [named, *held_out_sets]

    _ = samples.class_sums  # computed here in one pass, so that every fold inherits them
    folds = []
    for held_out in held_out_sets:
        kept = np.setdiff1d(np.arange(classes), held_out)
        if model.MAX_CLASSES_IN_SEARCH:
            kept = _evenly_spaced(kept, model.MAX_CLASSES_IN_SEARCH)
            held_out = _evenly_spaced(held_out, model.MAX_CLASSES_IN_SEARCH // (FOLDS - 1))
        validation = samples.of_classes(held_out).at_most(IMAGES_PER_VALIDATION_CLASS)
        folds.append(Fold(kept, held_out, samples.of_classes(kept), validation))
    return folds


def _evenly_spaced(classes: Integers, most: int) -> Integers:
    if len(classes) <= most:
        return classes
    return classes[np.arange(most) * len(classes) // most]


def select(
    model: Model,
    prototypes: Prototypes,
    folds: list[Fold],
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[Model, float]:
    """The best point of the model's grid, not fitted, and its mean top-1 over the folds."""
    accuracies = defaultdict(list)  # by the point's place in a sweep, as are the next two
    unfitted = {}
    failures = {}
    total = len(folds) * model.grid_size()
    done = 0
    for fold in folds:
        held_out = prototypes.take(fold.held_out)
        for point, candidate in enumerate(model.sweep(fold.training, prototypes.take(fold.kept))):
            unfitted[point] = replace(candidate)
            try:
                by_class = class_accuracies(candidate, fold.validation, held_out)
                accuracies[point].append(np.nanmean(by_class))
            except ModelError as error:
                model.skip(error)
                failures[point] = error
            done += 1
            progress(done / total)
    means = {
        point: float(np.mean(values))
        for point, values in accuracies.items()
        if point not in failures
    }
    if not means:
        raise failures[0]
    merits = {point: mean - unfitted[point].required_gain() for point, mean in means.items()}
    # On easy tasks many points tie, and those at the ends of the tie are next to worse ones.
    best_merit = max(merits.values())
    tied = [point for point, merit in merits.items() if merit == best_merit]
    chosen = tied[len(tied) // 2]
    return unfitted[chosen], means[chosen]


@dataclass(frozen=True)
class Training:
    """The usable seen classes and their images. Methods take the whole data set's prototypes."""

    classes: Integers  # the seen ones that have images or a row, and a prototype
    samples: Samples
    validation: Integers | None  # positions in `classes`
    _folds: dict[tuple[type[Model], int], list[Fold]] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, known: NDArray[np.bool_]) -> "Training":
        """The training side of `dataset`; `known` says which classes have a prototype."""
        seen, named = dataset.seen, dataset.validation
        usable = seen[known[seen] & dataset.samples.can_be_learned[seen]]
        validation = np.flatnonzero(np.isin(usable, named)) if len(named) else None
        return cls(usable, dataset.samples.of_classes(usable), validation)

    def select(
        self,
        model: Model,
        prototypes: Prototypes,
        progress: Callable[[float], None] = lambda share: None,
    ) -> tuple[Model, float]:
        """The best point of the model's grid, not fitted, and its validation top-1."""
        cache_key = type(model), model.seed
        if cache_key not in self._folds:
            self._folds[cache_key] = make_folds(model, self.samples, self.validation)
        return select(model, prototypes.take(self.classes), self._folds[cache_key], progress)

    def fit(self, model: Model, prototypes: Prototypes) -> Model:
        """Fit the model on all the usable seen classes."""
        return model.fit(self.samples, prototypes.take(self.classes))
