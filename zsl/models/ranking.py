"""Models that are fitted by gradient descent, and the ranking models among them."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zsl.arrays import Floats, normalise_rows
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples
from zsl.devices import pick_device
from zsl.models.base import ParamGrid, Scorer
from zsl.models.stepped import Parameters, SteppedModel

if TYPE_CHECKING:
    from torch import Tensor

INITIAL_STD = 1e-3
MIN_BATCH = 128
BATCHES_PER_EPOCH = 64

# Copies an array to the device that the model is trained on.
ToTensor = Callable[[Any], "Tensor"]
# From a batch's features (images, feature dim), its labels and the parameters to one number.
Loss = Callable[["Tensor", "Tensor", Parameters], "Tensor"]


@dataclass(kw_only=True)
class GradientDescentModel(SteppedModel[tuple[Samples, Prototypes]]):
    """A model trained by Adam on mini-batches, on a GPU if there is one, for `steps` steps.

    A subclass gives `_loss` and `scorer`, and `_initial_parameters` if it learns anything other
    than `weights_` (prototype dim, feature dim).
    """

    LEARNING_RATE: ClassVar[float] = 3e-4
    MAX_BATCH: ClassVar[int] = 2048
    AVERAGE_DECAY: ClassVar[float] = 0  # of the parameters' moving average; 0 keeps the last step

    weights_: Floats = field(init=False, repr=False, compare=False)

    def _initial_parameters(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Each parameter's first value."""
        shape = prototypes.vectors.shape[1], samples.dim
        return {"weights": rng.normal(0, INITIAL_STD, shape)}

    @abstractmethod
    def _loss(self, samples: Samples, prototypes: Prototypes, to_tensor: ToTensor) -> Loss:
        """The function to minimise. Whatever is the same for every batch is computed here."""

    def _training_set(self, samples: Samples, prototypes: Prototypes) -> tuple[Samples, Prototypes]:
        return samples, prototypes

    def _train(self, data: tuple[Samples, Prototypes]) -> Iterator[Parameters]:
        from zsl.models.networks import as_tensor, minimise, shuffled_batches

        samples, prototypes = data
        device = pick_device(self.device)
        to_tensor = partial(as_tensor, device=device)
        rng = np.random.default_rng(self.seed)
        batch_size = min(max(len(samples) // BATCHES_PER_EPOCH, MIN_BATCH), self.MAX_BATCH)
        batches = shuffled_batches(samples, batch_size, rng)
        loss = self._loss(samples, prototypes, to_tensor)

        def loss_on_next_batch(parameters: Parameters) -> "Tensor":
            features, labels = next(batches)
            return loss(to_tensor(features), to_tensor(labels), parameters)

        return minimise(
            loss_on_next_batch,
            self._initial_parameters(samples, prototypes, rng),
            model=type(self).__name__,
            learning_rate=self.LEARNING_RATE,
            average_decay=self.AVERAGE_DECAY,
            device=device,
        )


def hinge_losses(scores: "Tensor", labels: "Tensor", margin: "float | Tensor") -> "Tensor":
    """max(0, margin + a class's score - the true class's score), and 0 for the true class.

    `scores` and the result are (images, classes); `margin` is a number or has that shape too.
    """
    true_columns = labels[:, None]
    violations = margin + scores - scores.gather(1, true_columns)
    return violations.scatter(1, true_columns, 0).relu()


@dataclass(kw_only=True)
class Devise(GradientDescentModel):
    """DeViSE, by Frome et al.: the sum of the triplet losses, stopped early.

        score(x, s) = sᵀWx
        loss = Σ over wrong classes of max(0, margin + wrong score - true score)      (thesis 1.49)

    x is an image's features, s a prototype, and W `weights_` (prototype dim, feature dim).
    The loss scales Wx to length 1, so the margin is a difference of cosines.
    """

    GRID: ClassVar[ParamGrid] = {
        "margin": [0.1, 0.2, 0.5],
        "steps": [25, 50, 100, 200, 400],
    }

    margin: float = 0.2

    def scorer(self, prototypes: Prototypes) -> Scorer:
        classifiers = prototypes.vectors @ self.weights_
        return lambda features: features @ classifiers.T

    def _loss(self, samples: Samples, prototypes: Prototypes, to_tensor: ToTensor) -> Loss:
        from torch.nn.functional import normalize

        semantic = to_tensor(prototypes.vectors)

        def loss(features: "Tensor", labels: "Tensor", parameters: Parameters) -> "Tensor":
            scores = normalize(features @ parameters["weights"].T) @ semantic.T
            return self.image_losses(hinge_losses(scores, labels, self.margin)).mean()

        return loss

    @staticmethod
    def image_losses(triplets: "Tensor") -> "Tensor":
        """Reduce the triplet losses (images, classes) to one loss per image."""
        return triplets.sum(dim=1)


@dataclass(kw_only=True)
class Sje(Devise):
    """SJE, by Akata et al.: DeViSE's score and arrays, but only the worst wrong class counts.

        loss = max over wrong classes of max(0, margin + wrong score - true score)    (thesis 1.51)

    The score is sᵀWx, where W is `weights_` (prototype dim, feature dim).
    """

    GRID: ClassVar[ParamGrid] = {
        "margin": [0.02, 0.05, 0.1],
        "steps": [50, 100, 200, 400, 800],
    }

    @staticmethod
    def image_losses(triplets: "Tensor") -> "Tensor":
        """Each image's largest triplet loss."""
        return triplets.amax(dim=1)


@dataclass(kw_only=True)
class Ale(Devise):
    """ALE, by Akata et al.: DeViSE, but an image with many violations counts less for each.

        loss = (1 + 1/2 + ... + 1/r)/r · Σ triplet losses      (thesis 1.52 to 1.54)

    r is 1 plus the number of wrong classes within the margin. The score is sᵀWx, where W is
    `weights_` (prototype dim, feature dim).
    """

    @staticmethod
    def image_losses(triplets: "Tensor") -> "Tensor":
        """Each image's summed triplet losses, weighted by the rank of its class."""
        ranks = 1 + (triplets > 0).sum(dim=1).float()
        harmonic_numbers = (ranks + 1).digamma() + np.euler_gamma
        return harmonic_numbers / ranks * triplets.sum(dim=1)


@dataclass(kw_only=True)
class Latem(GradientDescentModel):
    """LatEm, by Xian et al.: several projections, of which each image and class use their best.

        score(x, s) = max over i of sᵀWᵢx / ‖Wᵢx‖

    x is an image's features and s a prototype. The Wᵢ are `weights_` (pieces, prototype dim,
    feature dim), trained with DeViSE's loss.
    """

    GRID: ClassVar[ParamGrid] = {
        "pieces": [2, 4],
        "margin": [0.1, 0.2],
        "steps": [50, 100, 200, 400],
    }

    pieces: int = 2
    margin: float = 0.2

    def scorer(self, prototypes: Prototypes) -> Scorer:
        def scores(features: Floats) -> Floats:
            by_piece = [
                normalise_rows(features @ piece.T) @ prototypes.vectors.T for piece in self.weights_
            ]
            return np.max(by_piece, axis=0)

        return scores

    def _initial_parameters(
        self, samples: Samples, prototypes: Prototypes, rng: np.random.Generator
    ) -> dict[str, Floats]:
        shape = self.pieces, prototypes.vectors.shape[1], samples.dim
        return {"weights": rng.normal(0, INITIAL_STD, shape)}

    def _loss(self, samples: Samples, prototypes: Prototypes, to_tensor: ToTensor) -> Loss:
        from torch.nn.functional import normalize

        semantic = to_tensor(prototypes.vectors)

        def loss(features: "Tensor", labels: "Tensor", parameters: Parameters) -> "Tensor":
            weights = parameters["weights"]
            # One product for all the pieces gives (images, pieces, prototype dim).
            projected = (features @ weights.flatten(0, 1).T).unflatten(1, weights.shape[:2])
            scores = (normalize(projected, dim=2) @ semantic.T).amax(dim=1)
            return hinge_losses(scores, labels, self.margin).sum(dim=1).mean()

        return loss
