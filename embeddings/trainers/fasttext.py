"""fastText: skip-gram in which a word is the mean of its own row and its character n-grams."""

from array import array
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Job
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.rows import aligned_rows, spread, unpadded
from embeddings.trainers.word2vec import Word2Vec
from embeddings.vectors.subwords import Subwords, ngram_buckets
from embeddings.vectors.table import WordVectors

THESIS_BUCKETS = 2_000_000
MIN_BUCKETS = 10_000
BUCKETS_PER_WORD = 10


@dataclass(kw_only=True)
class FastText(Word2Vec):
    THESIS: ClassVar[dict[str, Any]] = Word2Vec.THESIS | {
        "learning_rate": 0.1,
        "buckets": THESIS_BUCKETS,
        "min_n": 4,
        "max_n": 6,
    }
    # Each run fetches its word's n-grams from memory, so runs are long and not cut by groups.
    RUN_SIZE: ClassVar[int] = 64
    GROUPS: ClassVar[int] = 1
    NOISE_POWER: ClassVar[float] = 0.5
    PAIRS_TO_SEE: ClassVar[int] = 50_000_000

    learning_rate: float = 0.05
    min_n: int = 4
    max_n: int = 6
    buckets: int = 0

    def __post_init__(self) -> None:
        if self.min_n > self.max_n:
            raise EmbeddingError(f"min_n ({self.min_n}) is above max_n ({self.max_n})")

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        buckets = min(max(BUCKETS_PER_WORD * size.words, MIN_BUCKETS), THESIS_BUCKETS)
        return super()._automatic_settings(size) | {"buckets": buckets}

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        from scipy.sparse import csr_array

        # Numbered as in fastText: the words first, then the buckets.
        size, numbers, ends = len(job.totals), array("i"), [0]
        for row, word in enumerate(job.pairs.words):
            own = ngram_buckets(word, self.min_n, self.max_n, self.buckets)
            numbers.extend([row, *(size + bucket for bucket in own if job.totals[row])])
            ends.append(len(numbers))
        # Only buckets that some word reaches are trained and checkpointed; the rest stay zero.
        used, rows = np.unique(numbers, return_inverse=True)
        starts, padded = np.array(ends), aligned_rows(size + self.buckets, self.dim)
        losses = self._train_rows(job, padded[: len(used)], starts, rows)

        inputs, lengths = unpadded(padded, self.dim, len(used)), np.diff(starts)
        means = csr_array((np.repeat(1 / lengths, lengths).astype(np.float32), rows, starts))
        matrix = means @ inputs[: len(used)]
        spread(inputs, used)
        subwords = Subwords(inputs[size:], self.min_n, self.max_n)
        return WordVectors(job.pairs.words, matrix, subwords), losses
