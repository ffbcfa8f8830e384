"""word2vec: skip-gram with negative sampling, straight from the counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.base import Descent, Job
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.rows import aligned_rows, randomise, unpadded
from embeddings.vectors.table import WordVectors

MAX_NOISE_STEP = 0.125  # a noise word's weight times the learning rate; twice this cost 10 points
SAMPLE = 1e-4


@dataclass(kw_only=True)
class Word2Vec(Descent):
    THESIS: ClassVar[dict[str, Any]] = {"epochs": 25, "learning_rate": 0.025, "sample": SAMPLE}
    RUN_SIZE: ClassVar[int] = 16
    GROUPS: ClassVar[int] = 8
    NOISE_POWER: ClassVar[float] = 0.75
    PAIRS_TO_SEE: ClassVar[int] = 300_000_000

    learning_rate: float = 0.025
    negatives: int = 5
    sample: float = 0

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        # Among few words each one is frequent, and the usual threshold would drop most pairs.
        sample = min(max(SAMPLE, 2 / size.words), 1)
        return {"epochs": size.epochs_for(self.PAIRS_TO_SEE, 5, 25), "sample": sample}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        own_rows = np.arange(len(job.totals) + 1)
        inputs = aligned_rows(len(job.totals), self.dim)
        losses = self._train_rows(job, inputs, own_rows, own_rows[:-1])
        return WordVectors(job.pairs.words, unpadded(inputs, self.dim)), losses

    def _train_rows(
        self, job: Job, inputs: Floats, starts: Integers, rows: Integers
    ) -> list[float]:
        """Learn `inputs`, where word `w` is the mean of `rows[starts[w]:starts[w + 1]]`."""
        from embeddings.trainers.epochs import Lesson, Slice, run_epochs
        from embeddings.trainers.kernels import sampling, skipgram

        totals, narrow_rows = job.totals, rows.astype(np.uint32)
        rarity = self.sample * totals.sum() / np.maximum(totals, 1)
        keep = np.minimum(np.sqrt(rarity) + rarity, 1).astype(np.float32)
        # Fewer noise words at a higher weight give the same gradient on average, for less work.
        needed = math.ceil(self.negatives * self.learning_rate / MAX_NOISE_STEP)
        draws = min(needed, self.negatives)
        loudness = totals**self.NOISE_POWER

        def train(state: Sequence[Any], part: Slice) -> float:
            odds, words = sampling.alias_table(part.contexts, loudness[part.contexts])
            noise = sampling.Noise(odds, words, draws, self.negatives / draws)
            rates = self.learning_rate * (1 - part.start), self.learning_rate * (1 - part.end)
            if self.on_torch:
                from embeddings.trainers.gpu import skipgram as gpu
                from embeddings.trainers.gpu.tensors import beside

                placed = gpu.Weights(*state, *(beside(state[0], each) for each in (starts, rows)))
                return gpu.train_runs(placed, part.runs, noise, rates, part.seed)
            weights = skipgram.Weights(state[0], state[1], starts, narrow_rows)
            return skipgram.train_runs(weights, part.runs, noise, rates, part.seed)

        randomise(inputs, self.dim, np.random.default_rng(self.seed))
        state = [inputs, aligned_rows(len(totals), self.dim)]
        lesson = Lesson(train, self.RUN_SIZE, 1 if self.on_torch else self.GROUPS, keep)
        return run_epochs(self, job, state, lesson)
