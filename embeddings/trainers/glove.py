"""GloVe: fit each pair's log count by a dot product and two biases.

AdaGrad keeps one sum of squares per row instead of one per number, which halves the memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.trainers.base import Descent, Job
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.rows import aligned_rows, randomise, unpadded
from embeddings.vectors.table import WordVectors

RUN_SIZE = 16
STRIPE = 64  # words whose biases share cache lines belong to one thread
PAIRS_TO_SEE = 1_200_000_000


@dataclass(kw_only=True)
class GloVe(Descent):
    THESIS: ClassVar[dict[str, Any]] = {"epochs": 100, "learning_rate": 0.05, "x_max": 100.0}

    learning_rate: float = 0.05
    x_max: float = 100.0
    alpha: float = 0.75

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return {"epochs": size.epochs_for(PAIRS_TO_SEE, 25, 100)}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        from embeddings.trainers.epochs import Lesson, Slice, run_epochs
        from embeddings.trainers.kernels import glove

        size, rng = len(job.totals), np.random.default_rng(self.seed)
        centres, contexts = (
            glove.Side(
                vectors=randomise(aligned_rows(size, self.dim), self.dim, rng),
                vector_squares=np.ones(size, np.float32),
                biases=np.zeros(size, np.float32),
                bias_squares=np.ones(size, np.float32),
            )
            for _ in range(2)
        )

        def train(state: Sequence[Any], part: Slice) -> float:
            if self.on_torch:
                from embeddings.trainers.gpu.glove import train_runs

                how = part.runs, self.x_max, self.alpha, self.learning_rate
                return train_runs(state[:4], state[4:], *how)
            rate = np.float32(self.learning_rate)
            return glove.train_runs(centres, contexts, part.runs, self.x_max, self.alpha, rate)

        losses = run_epochs(
            self, job, [*centres, *contexts], Lesson(train, RUN_SIZE, stripe=STRIPE)
        )
        both = np.add(centres.vectors, contexts.vectors, out=centres.vectors)
        return WordVectors(job.pairs.words, unpadded(both, self.dim)), losses
