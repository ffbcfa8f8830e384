"""DeViSE, the visual-semantic embedding of Frome et al., on fixed features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np

from zsl.arrays import Floats
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.models.base import Model, Scorer

LEARNING_RATE = 3e-4
STARTING_SPREAD = 1e-3
MIN_BATCH, MAX_BATCH = 128, 2048
BATCHES_PER_EPOCH = 64


@dataclass(kw_only=True)
class Devise(Model):
    """A linear projection trained with the triplet loss (thesis 1.49) and stopped early.

    Projections are normalised in the loss, so the margin is a difference of cosines.
    """

    GRID: ClassVar[dict[str, Sequence[Any]]] = {
        "margin": [0.1, 0.2, 0.5],
        "steps": [25, 50, 100, 200, 400],
    }
    STOCHASTIC: ClassVar[bool] = True

    margin: float = 0.2
    steps: int = 200

    def fit(self, samples: Samples, prototypes: Prototypes) -> Self:
        self.weights_ = next(islice(self._descend(samples, prototypes), self.steps - 1, None))
        return self

    def sweep(self, samples: Samples, prototypes: Prototypes) -> Iterator[Self]:
        for candidate in self._candidates("margin"):
            path = islice(candidate._descend(samples, prototypes), max(self.GRID["steps"]))
            for steps, weights in enumerate(path, start=1):
                if steps in self.GRID["steps"]:
                    stopped = replace(candidate, steps=steps)
                    stopped.weights_ = weights.copy()
                    yield stopped

    def scorer(self, prototypes: Prototypes) -> Scorer:
        classifiers = prototypes.vectors @ self.weights_
        return lambda features: features @ classifiers.T

    def _descend(self, samples: Samples, prototypes: Prototypes) -> Iterator[Floats]:
        """The weights after each step of Adam, without end. They are updated in place."""
        import torch

        rng = np.random.default_rng(self.seed)
        semantic = torch.from_numpy(prototypes.vectors.astype(np.float32))
        start = rng.normal(0, STARTING_SPREAD, (semantic.shape[1], samples.dim)).astype(np.float32)
        weights = torch.from_numpy(start).requires_grad_()
        optimiser = torch.optim.Adam([weights], lr=LEARNING_RATE, fused=True)
        batch_size = min(max(len(samples) // BATCHES_PER_EPOCH, MIN_BATCH), MAX_BATCH)
        while True:
            order = rng.permutation(len(samples))
            for chosen in np.array_split(order, max(len(order) // batch_size, 1)):
                features, labels = map(torch.from_numpy, samples.batch(np.sort(chosen)))
                scores = torch.nn.functional.normalize(features @ weights.T) @ semantic.T
                # The true class adds a constant, the margin, which moves nothing.
                violations = torch.relu(self.margin + scores - scores.gather(1, labels[:, None]))
                optimiser.zero_grad()
                violations.sum(dim=1).mean().backward()
                optimiser.step()
                yield weights.detach().numpy()
