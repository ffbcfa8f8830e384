"""word2vec: skip-gram with negative sampling, straight from the counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.base import Job, SgdTrainer
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.rows import aligned_rows, randomise, remove_padding
from embeddings.trainers.start import StartRows
from embeddings.vectors.table import WordVectors

# The limit on a noise word's weight times the learning rate. Twice this cost 10 points of accuracy.
MAX_NOISE_STEP = 0.125
THESIS_SAMPLE = 1e-4


@dataclass(kw_only=True)
class Word2Vec(SgdTrainer):
    """Skip-gram with `negatives` noise words per example and subsampling threshold `sample`."""

    THESIS: ClassVar[dict[str, Any]] = {
        "epochs": 25,
        "learning_rate": 0.025,
        "sample": THESIS_SAMPLE,
    }
    RUN_SIZE: ClassVar[int] = 16  # see `schedule.Batching` for this and the next
    CONTEXT_GROUPS: ClassVar[int] = 8
    NOISE_POWER: ClassVar[float] = 0.75  # noise words are drawn by frequency to this power
    PAIRS_TO_SEE: ClassVar[int] = 300_000_000  # sets the automatic number of epochs
    SAMPLE_FACTOR_ON: ClassVar[float] = 1.0  # multiplies `sample` when training on from a start

    learning_rate: float = 0.025
    negatives: int = 5
    sample: float = 0

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        # Among few words each one is frequent, and the usual threshold would drop most pairs.
        sample = min(max(THESIS_SAMPLE, 2 / size.words), 1)
        epochs = size.epochs_for(self.PAIRS_TO_SEE, minimum=5, maximum=25)
        return {"epochs": epochs, "sample": sample}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        size = job.vocabulary_size
        inputs = randomise(aligned_rows(size, self.dim), self.dim, np.random.default_rng(self.seed))
        start = None if job.start is None else StartRows(job, job.start)
        if start:
            inputs[:, : self.dim] += start.first_rows()
        # Each word has one input row.
        losses = self._train_skipgram(job, inputs, starts=np.arange(size + 1), rows=np.arange(size))
        matrix = remove_padding(inputs, self.dim)
        if start:
            return start.with_other_words(start.limit_steps(matrix)), losses
        return WordVectors(job.pairs.words, matrix), losses

    def _train_skipgram(
        self, job: Job, inputs: Floats, starts: Integers, rows: Integers
    ) -> list[float]:
        """Learn `inputs`, where word `w` is the mean of `rows[starts[w]:starts[w + 1]]`."""
        from embeddings.trainers.epochs import run_epochs
        from embeddings.trainers.kernels import skipgram
        from embeddings.trainers.kernels.noise import Noise, alias_table
        from embeddings.trainers.schedule import Batch, Batching

        unsigned_rows = rows.astype(np.uint32)  # spares numba its check for negative indices
        noise_frequencies = job.word_totals**self.NOISE_POWER
        # Fewer noise words at a higher weight give the same gradient on average, for less work.
        fewest_draws = math.ceil(self.negatives * self.learning_rate / MAX_NOISE_STEP)
        draws = min(fewest_draws, self.negatives)

        def train_batch(parameters: Sequence[Any], batch: Batch) -> float:
            input_matrix, output_matrix = parameters
            words = batch.context_words
            probabilities, table = alias_table(words, noise_frequencies[words])
            noise = Noise(probabilities, table, draws, weight=self.negatives / draws)
            rates = self.learning_rate * (1 - batch.start), self.learning_rate * (1 - batch.end)
            if self.on_torch:
                from embeddings.trainers.gpu import skipgram as gpu
                from embeddings.trainers.gpu.tensors import as_tensor

                device = input_matrix.device
                tensors = gpu.Weights(
                    input_matrix, output_matrix, as_tensor(starts, device), as_tensor(rows, device)
                )
                return gpu.train_runs(tensors, batch.runs, noise, rates, batch.seed)
            weights = skipgram.Weights(input_matrix, output_matrix, starts, unsigned_rows)
            return skipgram.train_runs(weights, batch.runs, noise, rates, batch.seed)

        outputs = aligned_rows(job.vocabulary_size, self.dim)
        sample = self.sample if job.start is None else self.sample * self.SAMPLE_FACTOR_ON
        batching = Batching(
            run_size=self.RUN_SIZE,
            context_groups=1 if self.on_torch else self.CONTEXT_GROUPS,
            keep_probabilities=self._keep_probabilities(job.word_totals, sample),
        )
        return run_epochs(self, job, [inputs, outputs], train_batch, batching)

    def _keep_probabilities(self, word_totals: Floats, sample: float) -> Floats:
        """word2vec's subsampling: min(sqrt(r) + r, 1), where r = sample / the word's frequency."""
        ratio = sample * word_totals.sum() / np.maximum(word_totals, 1)
        return np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)
