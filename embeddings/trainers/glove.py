"""GloVe: fit each pair's log count by a dot product and two biases.

AdaGrad keeps one sum of squares per row instead of one per number, which halves the memory.

The published GloVe fits only the pairs that occur. In a small corpus most of those occur once, and
their target, log(1) = 0, does not tell them from pairs that never occur. So by default a small
corpus also trains on random noise pairs, which have a lower target.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.rows import aligned_rows, randomise, remove_padding
from embeddings.trainers.start import StartRows
from embeddings.vectors.table import WordVectors

RUN_SIZE = 32  # see `schedule.Batching` for this and the next
GROUPS = 8
BLOCK_SIZE = 64  # words whose biases share cache lines belong to one thread
PAIRS_TO_SEE = 1_200_000_000  # sets the automatic number of epochs
PAIRS_TO_SEE_WITH_NOISE = 50_000_000
MAX_PAIRS_FOR_NOISE = 100_000_000  # a larger corpus gets the published GloVe
PUBLISHED_X_MAX = 100.0
PUBLISHED_ALPHA = 0.75


@dataclass(kw_only=True)
class GloVe(SgdTrainer):
    """GloVe, in which a pair's squared error has the weight min(count / x_max, 1) ** alpha.

    Choosing the weights, by `x_max` or `alpha`, selects the published GloVe, without noise pairs.
    """

    THESIS: ClassVar[dict[str, Any]] = {"epochs": 100, "learning_rate": 0.05, "x_max": 100.0}

    learning_rate: float = 0
    x_max: float = 0
    alpha: float = PUBLISHED_ALPHA
    noise_pairs: bool = False

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if not self.noise_pairs:
            del settings["noise_pairs"]  # stored fingerprints of the published GloVe lack this key
        return settings

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        weights_chosen = self.x_max > 0 or self.alpha != PUBLISHED_ALPHA
        if not self.noise_pairs and (weights_chosen or size.pairs > MAX_PAIRS_FOR_NOISE):
            return self._published_settings(size)
        epochs = size.epochs_for(PAIRS_TO_SEE_WITH_NOISE, minimum=5, maximum=10)
        return {"epochs": epochs, "learning_rate": 0.1, "x_max": 1.0, "noise_pairs": True}

    def _published_settings(self, size: CorpusSize) -> dict[str, Any]:
        epochs = size.epochs_for(PAIRS_TO_SEE, minimum=25, maximum=100)
        return {"epochs": epochs, "learning_rate": 0.05, "x_max": PUBLISHED_X_MAX}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        from embeddings.trainers.epochs import Batch, run_epochs
        from embeddings.trainers.kernels import glove
        from embeddings.trainers.schedule import Batching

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
        start = None if job.start is None else StartRows(job, job.start)
        if start:
            halves = start.first_rows() / 2
            centres.vectors[:, : self.dim] += halves
            contexts.vectors[:, : self.dim] += halves

        objective = glove.Objective(float(self.x_max), float(self.alpha), self.noise_pairs)

        def train_batch(batch: Batch) -> float:
            rate = self.learning_rate
            return glove.train_runs(centres, contexts, batch.runs, objective, rate, batch.seed)

        if self.on_torch:
            from embeddings.trainers.gpu import glove as gpu

            losses = gpu.train(self, job, centres, contexts, objective)
        else:
            batching = Batching(RUN_SIZE, GROUPS, block_size=BLOCK_SIZE)
            losses = run_epochs(self, job, [*centres, *contexts], train_batch, batching)
        # As in the GloVe paper, a word's vector is the sum of its centre and context vectors.
        summed = np.add(centres.vectors, contexts.vectors, out=centres.vectors)
        matrix = remove_padding(summed, self.dim)
        if start:
            return start.with_other_words(start.limit_steps(matrix)), losses
        return WordVectors(job.pairs.words, matrix), losses
