"""The interface of every zero-shot model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples

# From a batch of unit-length features to one score per class; higher is better.
Scorer = Callable[[Floats], Floats]


@dataclass(kw_only=True)
class Model(ABC):
    """The constructor stores hyper-parameters; `fit` starts afresh and returns the model."""

    GRID: ClassVar[dict[str, Sequence[Any]]]
    STOCHASTIC: ClassVar[bool] = False
    VALIDATION_FOLDS: ClassVar[int] = 1
    MIN_FOLDS: ClassVar[int] = 1  # where a list names one, the others are drawn
    ATTRIBUTES_ONLY: ClassVar[bool] = False

    seed: int = 0
    device: str = "auto"  # for what is fitted in torch

    @abstractmethod
    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        """Learn from seen classes; `samples.labels` are rows of `prototypes`."""

    @abstractmethod
    def scorer(self, prototypes: Prototypes) -> Scorer:
        """A classifier for any classes, seen or not."""

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        """A fitted model for each point of `GRID`. Subclasses share work between the points."""
        for candidate in self._candidates(*self.GRID):
            yield candidate.fit(samples, prototypes)

    def learned(self) -> dict[str, Any]:
        """The arrays and numbers that `fit` set, whose names end in an underscore."""
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def with_learned(self, learned: Mapping[str, Any], **settings: Any) -> Self:
        """A fitted copy, with other values for settings that only scoring reads."""
        copy = replace(self, **settings)
        vars(copy).update(learned)
        return copy

    def _candidates(self, *names: str) -> Iterator[Self]:
        for values in product(*(self.GRID[name] for name in names)):
            yield replace(self, **dict(zip(names, values, strict=True)))


def powers_of_ten(first: float, last: float, per_decade: int = 1) -> list[float]:
    exponents = np.linspace(first, last, round(abs(last - first) * per_decade) + 1)
    return [float(f"{10**exponent:.2g}") for exponent in exponents]


def nearness(points: Floats, targets: Floats) -> Floats:
    """Scores that rank `targets` by Euclidean distance from each point, nearest highest."""
    return points @ targets.T - 0.5 * (targets**2).sum(axis=1)
