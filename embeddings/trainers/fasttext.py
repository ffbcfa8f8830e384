"""fastText: skip-gram in which a word is the mean of its own row and its character n-grams."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from embeddings.arrays import Floats
from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Progress
from embeddings.trainers.counts import CorpusSize, PairCounts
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

    def _train(
        self, pairs: PairCounts, totals: Floats, progress: Progress
    ) -> tuple[WordVectors, list[float]]:
        from scipy.sparse import csr_array

        size = len(pairs.words)
        # Numbered as in fastText: the words first, then the buckets.
        parts = [
            [row, *(size + bucket for bucket in self._buckets(word))] if totals[row] else [row]
            for row, word in enumerate(pairs.words)
        ]
        lengths = np.array([len(part) for part in parts])
        starts = np.concatenate([[0], np.cumsum(lengths)])
        # Only buckets that some word reaches take memory in training; the rest stay zero.
        used, rows = np.unique(np.fromiter(chain(*parts), np.int64), return_inverse=True)
        inputs, losses = self._train_rows(pairs, totals, starts, rows, progress)

        means = csr_array((np.repeat(1 / lengths, lengths).astype(np.float32), rows, starts))
        ngrams = np.zeros((self.buckets, self.dim), np.float32)
        ngrams[used[size:] - size] = inputs[size:]
        subwords = Subwords(ngrams, self.min_n, self.max_n)
        return WordVectors(pairs.words, means @ inputs, subwords), losses

    def _buckets(self, word: str) -> list[int]:
        return ngram_buckets(word, self.min_n, self.max_n, self.buckets)
