"""The interface of every trainer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from embeddings.arrays import Floats
from embeddings.errors import EmbeddingError
from embeddings.trainers.checkpoint import Checkpoint
from embeddings.trainers.counts import CorpusSize, PairCounts, word_totals
from embeddings.vectors.table import WordVectors

MAX_VALUE = 1000  # healthy vectors stay within about 10

# Receives the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]


@dataclass
class Job:
    """What one fit reads, and where it may write."""

    pairs: PairCounts
    totals: Floats
    progress: Progress
    scratch: Path | None
    checkpoint: Checkpoint | None
    memory: int  # beside the model
    resumed: int = 0  # epochs

    def restore(self, state: Sequence[Floats]) -> list[float]:
        losses = self.checkpoint.restore(state) if self.checkpoint else []
        self.resumed = len(losses)
        return losses

    def save(self, state: Sequence[Floats], losses: list[float]) -> None:
        if self.checkpoint:
            self.checkpoint.save(state, losses)


@dataclass(kw_only=True)
class Trainer(ABC):
    """The constructor stores settings; `fit` sets `vectors_`, `losses_` and `resumed_`.

    A setting of 0 for `epochs` (and for some of a subclass's) means: suit it to the corpus.
    """

    THESIS: ClassVar[dict[str, Any]] = {}

    dim: int = 300
    epochs: int = 0
    seed: int = 0
    threads: int = field(default=1, compare=False)

    def settings(self) -> dict[str, Any]:
        """What the vectors depend on."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}

    def suited_to(self, size: CorpusSize) -> Self:
        """A copy with every automatic setting filled in."""
        automatic = self._automatic_settings(size)
        return replace(self, **{name: getattr(self, name) or automatic[name] for name in automatic})

    def fit(
        self,
        pairs: PairCounts,
        progress: Progress = lambda share: None,
        *,
        scratch: Path | None = None,
        checkpoint: Checkpoint | None = None,
        memory: int = 2 * 10**9,
    ) -> Self:
        job = Job(pairs, word_totals(pairs), progress, scratch, checkpoint, memory)
        if not job.totals.any():
            raise EmbeddingError("there are no word pairs to train on")
        suited = self.suited_to(pairs.size)
        vectors, self.losses_ = suited._train(job)
        self.check(vectors.matrix, suited.epochs)
        # A word that is in no pair would keep its random starting vector.
        trained = {word for word, total in zip(pairs.words, job.totals, strict=True) if total}
        self.vectors_, self.resumed_ = vectors.select(trained.__contains__), job.resumed
        return self

    def check(self, matrix: Floats, epoch: int) -> None:
        if not -MAX_VALUE < matrix.min() <= matrix.max() < MAX_VALUE:  # NaN fails too
            raise self.diverged(epoch)

    def diverged(self, epoch: int) -> EmbeddingError:
        return EmbeddingError(f"training diverged in epoch {epoch}")

    @abstractmethod
    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]: ...

    @abstractmethod
    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        """The vectors, and each epoch's mean loss if the engine reports one."""


@dataclass(kw_only=True)
class Descent(Trainer):
    """Fitted by stochastic gradient descent: by the kernels on `cpu`, and otherwise by torch."""

    learning_rate: float
    device: str = "cpu"

    @property
    def on_torch(self) -> bool:
        return self.device != "cpu"

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"device": self.device.partition(":")[0]}

    def diverged(self, epoch: int) -> EmbeddingError:
        advice = f"lower the learning rate ({self.learning_rate})"
        return EmbeddingError(f"{super().diverged(epoch)}; {advice}")
