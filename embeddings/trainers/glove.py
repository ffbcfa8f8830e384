"""GloVe: fit each pair's log count by a dot product and two biases.

AdaGrad keeps one sum of squares per row instead of one per number, which halves the memory.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.arrays import Floats
from embeddings.trainers.base import Progress, Trainer
from embeddings.trainers.counts import CorpusSize, PairCounts
from embeddings.trainers.epochs import Slice, random_rows, run_epochs
from embeddings.vectors.table import WordVectors

RUN_SIZE = 16
PAIRS_TO_SEE = 1_200_000_000


@dataclass(kw_only=True)
class GloVe(Trainer):
    THESIS: ClassVar[dict[str, Any]] = {"epochs": 100, "learning_rate": 0.05, "x_max": 100.0}

    learning_rate: float = 0.05
    x_max: float = 100.0
    alpha: float = 0.75

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return {"epochs": size.epochs_for(PAIRS_TO_SEE, 25, 100)}

    def _train(
        self, pairs: PairCounts, totals: Floats, progress: Progress
    ) -> tuple[WordVectors, list[float]]:
        from embeddings.trainers.kernels import glove, sampling

        size, rng = len(totals), np.random.default_rng(self.seed)
        centres, contexts = (
            glove.Side(
                vectors=random_rows(size, self.dim, rng),
                vector_squares=np.ones(size, np.float32),
                biases=np.zeros(size, np.float32),
                bias_squares=np.ones(size, np.float32),
            )
            for _ in range(2)
        )

        def train_slice(part: Slice) -> tuple[float, int]:
            once = np.ones(len(part.pairs.a), np.int32)
            runs = sampling.arrange_runs(*part.pairs, once, size, RUN_SIZE, part.seed)
            rate = np.float32(self.learning_rate)
            loss = glove.train_runs(centres, contexts, runs, self.x_max, self.alpha, rate)
            return loss, len(runs.examples)

        losses = list(run_epochs(self, pairs, train_slice, progress))
        matrix = centres.vectors[:, : self.dim] + contexts.vectors[:, : self.dim]
        return WordVectors(pairs.words, matrix), losses
