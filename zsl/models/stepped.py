"""The base class of every model that is trained step by step."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model

if TYPE_CHECKING:
    from torch import Tensor

Parameters = dict[str, "Tensor"]
Data = TypeVar("Data")


@dataclass(kw_only=True)
class SteppedModel(Model, Generic[Data]):
    """Takes `steps` steps of `_train`, and then stores each parameter `name` as `name_`."""

    STOCHASTIC: ClassVar[bool] = True
    SCORING_ONLY: ClassVar[tuple[str, ...]] = ()  # hyper-parameters that training does not read

    steps: int = 200

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        data = self._training_set(samples, prototypes)
        training = self._train(data)
        for step in range(1, self.steps + 1):
            parameters = next(training)
            self.progress(step / self.steps)
        self._store_learned(self._kept_of(data) | _as_learned(parameters))
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        """One training run serves every value of `steps` and of the `SCORING_ONLY` settings."""
        data = self._training_set(samples, prototypes)
        kept = self._kept_of(data)
        need_own_run = [name for name in self.GRID if name not in ("steps", *self.SCORING_ONLY)]
        for candidate in self._candidates(*need_own_run):
            training = candidate._train(data)
            for steps in range(1, max(self.GRID["steps"]) + 1):
                parameters = next(training)
                if steps in self.GRID["steps"]:
                    for variant in candidate._candidates(*self.SCORING_ONLY):
                        yield variant.with_learned(kept | _as_learned(parameters), steps=steps)

    @abstractmethod
    def _training_set(self, samples: Samples, prototypes: Prototypes) -> Data:
        """What training reads. It is made once for the whole grid."""

    @abstractmethod
    def _train(self, data: Data) -> Iterator[Parameters]:
        """Train without end, and yield the parameters after each step."""

    def _kept_of(self, data: Data) -> dict[str, Any]:
        """What scoring needs of the training set, as learned attributes."""
        return {}


def _as_learned(parameters: Parameters) -> dict[str, Any]:
    """Copies, since training may go on."""
    return {f"{name}_": value.numpy(force=True).copy() for name, value in parameters.items()}
