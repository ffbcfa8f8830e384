"""word2vec: skip-gram with negative sampling, straight from the counts."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.arrays import Floats, Integers
from embeddings.trainers.base import Progress, Trainer
from embeddings.trainers.counts import CorpusSize, PairCounts
from embeddings.trainers.epochs import Slice, aligned_rows, random_rows, run_epochs
from embeddings.vectors.table import WordVectors

RUN_SIZE = 8
MIN_NOISE_DRAWS = 2
MAX_NOISE_STEP = 0.125  # a noise word's weight times the learning rate; twice this cost 10 points
SAMPLE = 1e-4


@dataclass(kw_only=True)
class Word2Vec(Trainer):
    THESIS: ClassVar[dict[str, Any]] = {"epochs": 25, "learning_rate": 0.025, "sample": SAMPLE}
    NOISE_POWER: ClassVar[float] = 0.75
    PAIRS_TO_SEE: ClassVar[int] = 300_000_000

    learning_rate: float = 0.025
    negatives: int = 5
    sample: float = 0

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        # Among few words each one is frequent, and the usual threshold would drop most pairs.
        sample = min(max(SAMPLE, 2 / size.words), 1)
        return {"epochs": size.epochs_for(self.PAIRS_TO_SEE, 5, 25), "sample": sample}

    def _train(
        self, pairs: PairCounts, totals: Floats, progress: Progress
    ) -> tuple[WordVectors, list[float]]:
        own_rows = np.arange(len(totals) + 1)
        inputs, losses = self._train_rows(pairs, totals, own_rows, own_rows[:-1], progress)
        return WordVectors(pairs.words, np.ascontiguousarray(inputs)), losses

    def _train_rows(
        self,
        pairs: PairCounts,
        totals: Floats,
        starts: Integers,
        rows: Integers,
        progress: Progress,
    ) -> tuple[Floats, list[float]]:
        """Learn input rows, where word `w` is the mean of `rows[starts[w]:starts[w + 1]]`."""
        from embeddings.trainers.kernels import sampling, skipgram

        inputs = random_rows(int(rows.max()) + 1, self.dim, np.random.default_rng(self.seed))
        outputs = aligned_rows(len(totals), self.dim)
        weights = skipgram.Weights(inputs, outputs, starts, rows.astype(np.uint32))
        noise = sampling.alias_table(totals**self.NOISE_POWER)
        rarity = self.sample * totals.sum() / np.maximum(totals, 1)
        keep = np.minimum(np.sqrt(rarity) + rarity, 1)
        # Fewer noise words at a higher weight give the same gradient on average, for less work.
        needed = math.ceil(self.negatives * self.learning_rate / MAX_NOISE_STEP)
        draws = min(max(needed, MIN_NOISE_DRAWS), self.negatives)

        def train_slice(part: Slice) -> tuple[float, int]:
            repeats = sampling.draw_repeats(*part.pairs, keep, part.seed)
            if not repeats.any():
                return 0, 0
            runs = sampling.arrange_runs(*part.pairs, repeats, len(totals), RUN_SIZE, part.seed)
            rates = self.learning_rate * (1 - part.start), self.learning_rate * (1 - part.end)
            loss = skipgram.train_runs(
                weights, runs, noise, self.negatives, draws, *rates, part.seed
            )
            return loss, len(runs.examples)

        losses = list(run_epochs(self, pairs, train_slice, progress))
        return inputs[:, : self.dim], losses
