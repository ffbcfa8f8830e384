"""The training loop of every model that is fitted by gradient descent."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.devices import pick_device
from zsl.models.base import Model

if TYPE_CHECKING:
    from torch import Tensor

STARTING_SPREAD = 1e-3
MIN_BATCH = 128
BATCHES_PER_EPOCH = 64

Place = Callable[[Any], "Tensor"]  # copies an array to the device
Loss = Callable[..., "Tensor"]  # of a batch's features and labels, and the parameters by name


@dataclass(kw_only=True)
class Descent(Model):
    """Adam on mini-batches, on a GPU if there is one, stopped after `steps`."""

    STOCHASTIC: ClassVar[bool] = True
    LEARNING_RATE: ClassVar[float] = 3e-4
    MAX_BATCH: ClassVar[int] = 2048
    AVERAGING: ClassVar[float] = 0  # the share of the result that each step leaves as it was
    AFTER_FITTING: ClassVar[tuple[str, ...]] = ()  # settings of the grid that only scoring reads

    steps: int = 200
    weights_: Floats = field(init=False, repr=False, compare=False)

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        vars(self).update(next(islice(self._descend(samples, prototypes), self.steps - 1, None))())
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        stops, later = self.GRID["steps"], {"steps", *self.AFTER_FITTING}
        for candidate in self._candidates(*(name for name in self.GRID if name not in later)):
            path = islice(candidate._descend(samples, prototypes), max(stops))
            for steps, snapshot in enumerate(path, start=1):
                for each in candidate._candidates(*self.AFTER_FITTING) if steps in stops else []:
                    yield each.with_learned(snapshot(), steps=steps)

    def _start(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Each parameter's first value. Its last becomes the attribute of that name plus `_`."""
        shape = prototypes.vectors.shape[1], samples.dim
        return {"weights": rng.normal(0, STARTING_SPREAD, shape)}

    @abstractmethod
    def _loss(self, samples: Samples, prototypes: Prototypes, place: Place) -> Loss: ...

    def _descend(
        self, samples: Samples, prototypes: Prototypes
    ) -> Iterator[Callable[[], dict[str, Floats]]]:
        """After each step, without end, a way to copy the parameters as they are then."""
        import torch

        device, rng = pick_device(self.device), np.random.default_rng(self.seed)

        def place(array: Any) -> "Tensor":
            is_real = np.asarray(array).dtype.kind == "f"
            return torch.tensor(array, dtype=torch.float32 if is_real else None, device=device)

        def snapshot() -> dict[str, Floats]:
            return {f"{name}_": each.numpy(force=True).copy() for name, each in results.items()}

        start = self._start(samples, prototypes, rng)
        parameters = {name: place(array).requires_grad_() for name, array in start.items()}
        results = {name: place(array) for name, array in start.items()}
        loss = self._loss(samples, prototypes, place)
        optimiser = torch.optim.Adam(parameters.values(), lr=self.LEARNING_RATE, fused=True)
        batch_size = min(max(len(samples) // BATCHES_PER_EPOCH, MIN_BATCH), self.MAX_BATCH)
        while True:
            order = rng.permutation(len(samples))
            for chosen in np.array_split(order, max(len(order) // batch_size, 1)):
                optimiser.zero_grad()
                loss(*map(place, samples.batch(np.sort(chosen))), **parameters).backward()
                optimiser.step()
                for name, each in parameters.items():
                    results[name].lerp_(each.detach(), 1 - self.AVERAGING)
                yield snapshot


def violations(scores: "Tensor", labels: "Tensor", margin: "float | Tensor") -> "Tensor":
    """By how much each wrong class comes within `margin` of the right one."""
    right = labels[:, None]
    return (margin + scores - scores.gather(1, right)).scatter(1, right, 0).relu()
