"""The interface of every trainer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from embeddings.arrays import Floats
from embeddings.errors import EmbeddingError
from embeddings.trainers.checkpoint import Checkpoint
from embeddings.trainers.counts import CorpusSize, PairCounts, word_totals
from embeddings.vectors.table import WordVectors

MAX_VALUE = 1000  # healthy vectors stay within about 10
CHECKPOINT_BYTES_PER_PAIR = 1  # on average, for each pair that was trained on
SMALL_CHECKPOINT = 20_000_000  # bytes; it is written after every epoch
EPOCHS_PER_EPOCH_ON = 6  # training on takes one epoch for this many of a full training

# Receives the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]


@dataclass
class Job:
    """What one fit reads, and where it may write."""

    pairs: PairCounts
    word_totals: Floats  # (words,): the sum of each word's pair counts
    progress: Progress
    scratch: Path | None
    checkpoint: Checkpoint | None
    memory: int  # the bytes that training may use beside the model
    start: WordVectors | None = None  # the vectors to begin from, in place of random ones
    resumed_epochs: int = 0

    @property
    def vocabulary_size(self) -> int:
        return len(self.word_totals)

    def restore(self, parameters: Sequence[Floats]) -> list[float]:
        """Load the checkpoint, if any, into `parameters`; return the finished epochs' losses."""
        losses = self.checkpoint.restore(parameters) if self.checkpoint else []
        self.resumed_epochs = len(losses)
        return losses

    def is_checkpoint_due(self, parameters: Sequence[Floats], epoch: int, epochs: int) -> bool:
        """After the first epoch, and then as often as writing takes little of the time."""
        size = sum(array.nbytes for array in parameters)
        bytes_per_epoch = max(CHECKPOINT_BYTES_PER_PAIR * self.pairs.size.pairs, SMALL_CHECKPOINT)
        return epoch + 1 < epochs and epoch % math.ceil(size / bytes_per_epoch) == 0

    def save(self, parameters: Sequence[Floats], losses: list[float]) -> None:
        """Write a checkpoint, if this job keeps one."""
        if self.checkpoint:
            self.checkpoint.save(parameters, losses)


@dataclass(kw_only=True)
class Trainer(ABC):
    """A model of word vectors, used like a scikit-learn estimator.

    The constructor stores settings. `fit` sets `vectors_`, `losses_` (one per epoch) and
    `resumed_` (the number of epochs that came from a checkpoint). A value of 0 for `epochs`, or
    for a subclass's setting such as `sample`, means that it is chosen from the size of the corpus.
    """

    THESIS: ClassVar[dict[str, Any]] = {}  # the settings that the thesis used
    TRAINS_ON: ClassVar[bool] = False  # whether it can go on from vectors that it trained earlier

    dim: int = 300
    epochs: int = 0
    seed: int = 0
    threads: int = field(default=1, compare=False)

    def settings(self) -> dict[str, Any]:
        """The settings that the vectors depend on, by name."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}

    def with_automatic_settings(self, size: CorpusSize) -> Self:
        """A copy with every automatic setting filled in."""
        automatic = self._automatic_settings(size)
        unset = {name: value for name, value in automatic.items() if not getattr(self, name)}
        return replace(self, **unset)

    def with_settings_from(self, start: WordVectors) -> Self:
        """A copy with the settings that a start decides, such as its dimension."""
        return replace(self, **self._settings_from(start))

    def shortened(self) -> Self:
        """A copy with the few epochs that training on takes, in place of a full training's."""
        if not self.TRAINS_ON:
            return self
        return replace(self, epochs=max(1, self.epochs // EPOCHS_PER_EPOCH_ON))

    def fit(
        self,
        pairs: PairCounts,
        progress: Progress = lambda share: None,
        *,
        scratch: Path | None = None,
        checkpoint: Checkpoint | None = None,
        memory: int = 2 * 10**9,
        start: WordVectors | None = None,
    ) -> Self:
        """Train on `pairs`, with temporary files in `scratch` and `memory` bytes to work in.

        With a `start`, the result has its dimension and all its words.
        """
        with ThreadPoolExecutor(1) as pool:
            totals = pool.submit(word_totals, pairs)
            self._load_engine()  # meanwhile, since both take a while
        job = Job(pairs, totals.result(), progress, scratch, checkpoint, memory, start)
        if not job.word_totals.any():
            raise EmbeddingError("there are no word pairs to train on")
        trainer = self.with_automatic_settings(pairs.size)
        if start is not None:
            trainer = trainer.with_settings_from(start)
            if not self.epochs:
                trainer = trainer.shortened()
        vectors, self.losses_ = trainer._train(job)
        trainer.check_divergence(vectors.matrix, trainer.epochs)
        # A word that is in no pair would keep its random starting vector.
        trained = {pairs.words[word_id] for word_id in np.flatnonzero(job.word_totals).tolist()}
        if start is not None:
            trained.update(start.words)
        vectors = vectors.select(lambda word: word in trained)
        users = dict(zip(pairs.words, pairs.users.tolist(), strict=True))
        counts = np.array([users.get(word, 0) for word in vectors.words], np.int64)
        self.vectors_ = replace(vectors, users=counts)
        self.resumed_ = job.resumed_epochs
        return self

    def check_divergence(self, matrix: Floats, epoch: int) -> None:
        """Raise an error if `matrix` holds a huge value or NaN."""
        if not -MAX_VALUE < matrix.min() <= matrix.max() < MAX_VALUE:  # NaN fails too
            raise self.divergence_error(epoch)

    def divergence_error(self, epoch: int) -> EmbeddingError:
        """The error that tells the user that training diverged."""
        return EmbeddingError(f"training diverged in epoch {epoch}")

    def _load_engine(self) -> None:
        from embeddings.trainers.kernels.primitives import start_numba

        start_numba()

    def _settings_from(self, start: WordVectors) -> dict[str, Any]:
        """The values of the settings that must match a start."""
        return {"dim": start.dim}

    @abstractmethod
    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        """The values, for a corpus of this size, of the settings that may be left at 0."""

    @abstractmethod
    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        """The vectors, and each epoch's mean loss if the engine reports one."""


@dataclass(kw_only=True)
class SgdTrainer(Trainer):
    """A trainer by stochastic gradient descent: with numba on `cpu`, and otherwise with torch."""

    TRAINS_ON: ClassVar[bool] = True

    learning_rate: float
    device: str = "cpu"

    @property
    def on_torch(self) -> bool:
        """Whether torch does the training, in place of the numba kernels."""
        return self.device != "cpu"

    def settings(self) -> dict[str, Any]:
        device_type = self.device.partition(":")[0]  # which GPU it is does not matter
        return super().settings() | {"device": device_type}

    def divergence_error(self, epoch: int) -> EmbeddingError:
        advice = f"lower the learning rate ({self.learning_rate})"
        return EmbeddingError(f"{super().divergence_error(epoch)}; {advice}")
