"""The interface of every trainer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from embeddings.arrays import Floats
from embeddings.errors import EmbeddingError
from embeddings.trainers.counts import CorpusSize, PairCounts, word_totals
from embeddings.vectors.table import WordVectors

MAX_VALUE = 1000  # healthy vectors stay within about 10

# Receives the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]


@dataclass(kw_only=True)
class Trainer(ABC):
    """The constructor stores settings; `fit` starts afresh and sets `vectors_` and `losses_`.

    A setting of 0 for `epochs` (and for some of a subclass's) means: suit it to the corpus.
    """

    THESIS: ClassVar[dict[str, Any]]

    dim: int = 300
    epochs: int = 0
    learning_rate: float
    seed: int = 0
    threads: int = field(default=1, compare=False)

    def settings(self) -> dict[str, Any]:
        """What the vectors depend on."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}

    def suited_to(self, size: CorpusSize) -> Self:
        """A copy with every automatic setting filled in."""
        automatic = self._automatic_settings(size)
        return replace(self, **{name: getattr(self, name) or automatic[name] for name in automatic})

    def fit(self, pairs: PairCounts, progress: Progress = lambda share: None) -> Self:
        totals = word_totals(pairs)
        if not totals.any():
            raise EmbeddingError("there are no word pairs to train on")
        vectors, self.losses_ = self.suited_to(pairs.size)._train(pairs, totals, progress)
        if not (np.abs(vectors.matrix).max() < MAX_VALUE):  # written so that NaN fails too
            raise EmbeddingError(
                f"training diverged; lower the learning rate ({self.learning_rate})"
            )
        # A word that is in no pair would keep its random starting vector.
        trained = {word for word, total in zip(pairs.words, totals, strict=True) if total}
        self.vectors_ = vectors.select(trained.__contains__)
        return self

    @abstractmethod
    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]: ...

    @abstractmethod
    def _train(
        self, pairs: PairCounts, totals: Floats, progress: Progress
    ) -> tuple[WordVectors, list[float]]:
        """The vectors, and each epoch's mean loss if the engine reports one."""
