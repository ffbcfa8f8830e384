"""The interface of every zero-shot model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import product
from math import prod
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.errors import ModelError

# From unit-length features (images, feature dim) to scores (images, classes); higher is better.
Scorer = Callable[[Floats], Floats]
# The values to try for each hyper-parameter, as in scikit-learn's `param_grid`.
ParamGrid = dict[str, Sequence[Any]]
Progress = Callable[[float], None]


def no_progress(share: float) -> None:
    """Ignore the progress."""


def part_of(progress: Progress, part: int, parts: int) -> Progress:
    """The callback for one of several equal parts of some work, counted from 0."""
    return lambda share: progress((part + share) / parts)


@dataclass(kw_only=True)
class Model(ABC):
    """A zero-shot model, in the manner of a scikit-learn estimator.

    The constructor only stores hyper-parameters. `fit` starts afresh, sets attributes whose names
    end in an underscore, and returns the model. Equation numbers in subclasses are the thesis's.
    """

    GRID: ClassVar[ParamGrid]
    REVISION: ClassVar[int] = 1  # raised when the same data give a new result
    STOCHASTIC: ClassVar[bool] = False  # whether the seed changes the fitted model
    VALIDATION_FOLDS: ClassVar[int] = 1  # folds drawn when no validation classes are named
    MIN_FOLDS: ClassVar[int] = 1  # folds when they are named: the named one, then drawn ones
    MIN_VALIDATION_IMAGES: ClassVar[int] = 0  # a named fold of fewer is joined by all drawn ones
    MAX_CLASSES_IN_SEARCH: ClassVar[int | None] = None  # that a fold trains on
    ATTRIBUTES_ONLY: ClassVar[bool] = False  # whether the model refuses word vectors
    SHARED_SPACE_ONLY: ClassVar[bool] = False  # whether it needs an image-text model
    HAS_CONFIDENCE: ClassVar[bool] = True  # whether one temperature calibrates any list's scores
    USES_HIERARCHY: ClassVar[bool] = False  # whether the model reads `Prototypes.lineages`

    seed: int = 0
    device: str = "auto"  # for what is fitted in torch
    # A long `fit` tells this the share of its work that is done.
    progress: Progress = field(default=no_progress, repr=False, compare=False)

    @abstractmethod
    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        """Learn from seen classes; `samples.labels` are rows of `prototypes`."""

    @abstractmethod
    def scorer(self, prototypes: Prototypes) -> Scorer:
        """A function that scores images against these classes, seen or not."""

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        """A fitted model for each point of `GRID`. Subclasses share work between the points."""
        for candidate in self._candidates(*self.GRID):
            yield candidate.fit(samples, prototypes)

    def skip(self, error: ModelError) -> None:
        """Return if the search may go on without a point of `GRID` that failed."""
        raise error

    def required_gain(self) -> float:
        """The points of validation accuracy by which this point of `GRID` must beat the others."""
        return 0

    def saved_settings(self) -> dict[str, Any]:
        """The constructor's arguments, as a saved classifier keeps them."""
        names = [each.name for each in fields(self) if each.init]
        return {name: getattr(self, name) for name in names if name not in ("device", "progress")}

    def learned(self) -> dict[str, Any]:
        """The arrays and numbers that `fit` set, whose names end in an underscore."""
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def with_learned(self, learned: Mapping[str, Any], **settings: Any) -> Self:
        """A copy with these learned attributes, and with `settings` in place of its own."""
        copy = replace(self, **settings)
        copy._store_learned(learned)
        return copy

    def grid_size(self) -> int:
        """The number of models that `sweep` gives."""
        return prod(len(values) for values in self.GRID.values())

    def grid_point(self) -> dict[str, Any]:
        """This model's value of each hyper-parameter in `GRID`."""
        return {name: getattr(self, name) for name in self.GRID}

    def _store_learned(self, learned: Mapping[str, Any]) -> None:
        for name, value in learned.items():
            setattr(self, name, value)

    def _candidates(self, *names: str) -> Iterator[Self]:
        """An unfitted copy for each combination of the named hyper-parameters' grid values."""
        axes = [self.GRID[name] for name in names]
        for values in product(*axes):
            settings = dict(zip(names, values, strict=True))
            yield replace(self, **settings)


def powers_of_ten(first: float, last: float, per_decade: int = 1) -> list[float]:
    """A logarithmic grid from 10**first to 10**last, rounded to two significant digits."""
    exponents = np.linspace(first, last, round(abs(last - first) * per_decade) + 1)
    return [float(f"{10**exponent:.2g}") for exponent in exponents]
