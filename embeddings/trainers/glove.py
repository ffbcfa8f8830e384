"""GloVe: fit each pair's log count by a dot product and two biases.

AdaGrad keeps one sum of squares per row instead of one per number, which halves the memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.rows import aligned_rows, randomise, remove_padding
from embeddings.vectors.table import WordVectors

RUN_SIZE = 16
BLOCK_SIZE = 64  # words whose biases share cache lines belong to one thread
PAIRS_TO_SEE = 1_200_000_000  # sets the automatic number of epochs


@dataclass(kw_only=True)
class GloVe(SgdTrainer):
    """GloVe, in which a pair's squared error has the weight min(count / x_max, 1) ** alpha."""

    THESIS: ClassVar[dict[str, Any]] = {"epochs": 100, "learning_rate": 0.05, "x_max": 100.0}

    learning_rate: float = 0.05
    x_max: float = 100.0
    alpha: float = 0.75

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return {"epochs": size.epochs_for(PAIRS_TO_SEE, minimum=25, maximum=100)}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        from embeddings.trainers.epochs import run_epochs
        from embeddings.trainers.kernels import glove
        from embeddings.trainers.schedule import Batch, Batching

        rng = np.random.default_rng(self.seed)

        def initial_parameters() -> glove.Parameters:
            size = job.vocabulary_size
            return glove.Parameters(
                vectors=randomise(aligned_rows(size, self.dim), self.dim, rng),
                vector_squares=np.ones(size, np.float32),
                biases=np.zeros(size, np.float32),
                bias_squares=np.ones(size, np.float32),
            )

        centres = initial_parameters()
        contexts = initial_parameters()

        def train_batch(parameters: Sequence[Any], batch: Batch) -> float:
            if self.on_torch:
                from embeddings.trainers.gpu import glove as gpu

                return gpu.train_runs(
                    centres=gpu.Parameters(*parameters[: len(centres)]),
                    contexts=gpu.Parameters(*parameters[len(centres) :]),
                    runs=batch.runs,
                    x_max=self.x_max,
                    alpha=self.alpha,
                    rate=self.learning_rate,
                )
            rate = np.float32(self.learning_rate)
            return glove.train_runs(centres, contexts, batch.runs, self.x_max, self.alpha, rate)

        batching = Batching(run_size=RUN_SIZE, block_size=BLOCK_SIZE)
        losses = run_epochs(self, job, [*centres, *contexts], train_batch, batching)
        # As in the GloVe paper, a word's vector is the sum of its centre and context vectors.
        summed = np.add(centres.vectors, contexts.vectors, out=centres.vectors)
        return WordVectors(job.pairs.words, remove_padding(summed, self.dim)), losses
