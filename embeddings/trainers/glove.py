"""GloVe: fit each pair's log count by a dot product and two biases.

AdaGrad keeps one sum of squares per row instead of one per number, which halves the memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.trainers.base import Descent, Job
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.epochs import Slice, run_epochs
from embeddings.trainers.rows import aligned_rows, randomise, unpadded
from embeddings.vectors.table import WordVectors

RUN_SIZE = 16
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
        from embeddings.trainers.kernels import glove, sampling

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

        def train_slice(state: Sequence[Any], part: Slice) -> tuple[float, int]:
            if not (once := np.ones(len(part.pairs.a), np.int32)).size:
                return 0, 0
            runs = sampling.arrange_runs(*part.pairs, once, size, RUN_SIZE, part.seed)
            if self.on_torch:
                from embeddings.trainers.gpu.glove import train_runs

                how = runs, self.x_max, self.alpha, self.learning_rate
                return train_runs(state[:4], state[4:], *how), len(runs.examples)
            rate = np.float32(self.learning_rate)
            loss = glove.train_runs(centres, contexts, runs, self.x_max, self.alpha, rate)
            return loss, len(runs.examples)

        losses = run_epochs(self, job, [*centres, *contexts], train_slice)
        both = np.add(centres.vectors, contexts.vectors, out=centres.vectors)
        return WordVectors(job.pairs.words, unpadded(both, self.dim)), losses
