"""fastText: skip-gram in which a word is the mean of its own row and its character n-grams."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from embeddings.arrays import Floats, Integers
from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Job
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.rows import (
    aligned_rows,
    randomise,
    remove_padding,
    scatter_rows,
)
from embeddings.trainers.start import StartRows
from embeddings.trainers.word2vec import Word2Vec
from embeddings.vectors.table import Subwords, WordVectors

THESIS_BUCKETS = 2_000_000
MIN_BUCKETS = 10_000
BUCKETS_PER_WORD = 10
HALF_PRECISION_FROM = 250_000_000  # input values; a gigabyte of float32


@dataclass(kw_only=True)
class FastText(Word2Vec):
    """Skip-gram with n-grams of `min_n` to `max_n` characters, hashed into `buckets` rows."""

    THESIS: ClassVar[dict[str, Any]] = Word2Vec.THESIS | {
        "learning_rate": 0.1,
        "buckets": THESIS_BUCKETS,
        "min_n": 4,
        "max_n": 6,
    }
    # Each run fetches its word's n-grams from memory, so runs are long and not cut by groups.
    RUN_SIZE: ClassVar[int] = 64
    GROUPS: ClassVar[int] = 1
    PUBLISHED_NOISE_POWER: ClassVar[float] = 0.5
    PUBLISHED_RATE: ClassVar[float] = 0.05
    RATE_WITH_WORD_RATES: ClassVar[float] = 0.05
    SAMPLE_WITH_WORD_RATES: ClassVar[float] = 3e-5
    PAIRS_TO_SEE: ClassVar[int] = 50_000_000
    # One whole epoch of five would cost too much, and frequent words have the least to learn.
    SAMPLE_FACTOR_ON: ClassVar[float] = 0.15

    min_n: int = 4
    max_n: int = 6
    buckets: int = 0

    def __post_init__(self) -> None:
        if self.min_n > self.max_n:
            raise EmbeddingError(f"min_n ({self.min_n}) is above max_n ({self.max_n})")

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return super()._automatic_settings(size) | {"buckets": automatic_buckets(size)}

    def _settings_from(self, start: WordVectors) -> dict[str, Any]:
        settings = super()._settings_from(start)
        if start.subwords:
            subwords = start.subwords
            settings |= {"min_n": subwords.min_n, "max_n": subwords.max_n}
            settings["buckets"] = len(subwords.matrix)
        return settings

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        from embeddings.trainers.kernels.ngrams import input_rows, mean_of_rows

        in_pairs = job.word_totals > 0
        starts, row_ids = input_rows(
            job.pairs.words, in_pairs, self.min_n, self.max_n, self.buckets
        )
        # Only buckets that some word reaches are trained and checkpointed; the rest stay zero.
        # During training these used rows are packed at the top of the matrix.
        used_ids, packed_rows = np.unique(row_ids, return_inverse=True)
        packed_rows = packed_rows.astype(np.uint32)
        used = len(used_ids)
        height = job.vocabulary_size + self.buckets
        padded = aligned_rows(height, self.dim, self._input_type(height))
        randomise(padded[:used], self.dim, np.random.default_rng(self.seed))

        size = job.vocabulary_size
        rows_per_word = np.diff(starts)
        used_buckets = used_ids[size:] - size

        start = None if job.start is None else StartRows(job, job.start)
        if start:
            first = padded[:used, : self.dim]
            if start.start.subwords:
                first[size:] += start.start.subwords.matrix[used_buckets] * np.float32(start.scale)
            # A word's own row makes up what its n-grams lack of its vector.
            means = mean_of_rows(padded, starts, packed_rows, np.arange(size))
            lacking = start.first_rows() - means[:, : self.dim]
            first[:size] += lacking * rows_per_word[:, None]

        losses = self._train_skipgram(job, padded[:used], starts, packed_rows)
        # Without a start, words in no pair are left out here, which spares a copy of the rest.
        wanted = np.arange(size) if start else np.flatnonzero(in_pairs)
        word_vectors = remove_padding(mean_of_rows(padded, starts, packed_rows, wanted), self.dim)
        inputs = remove_padding(padded, self.dim, used)
        scatter_rows(inputs, used_ids)
        subwords = Subwords(inputs[size:], self.min_n, self.max_n)
        if start:
            _limit_ngram_steps(subwords.matrix, used_buckets, start)
            vectors = start.with_other_words(start.limit_steps(word_vectors))
            return replace(vectors, subwords=subwords), losses
        words = [job.pairs.words[word] for word in wanted.tolist()]
        return WordVectors(words, word_vectors, subwords), losses

    def _input_type(self, rows: int) -> DTypeLike:
        """A large model's rows are float16, which halves their memory and the time to fetch them.

        Sums and steps stay in float32. Older x86 processors cannot convert between the two.
        """
        from llvmlite.binding import get_host_cpu_features

        is_large = rows * self.dim > HALF_PRECISION_FROM and not self.on_torch
        return np.float16 if is_large and get_host_cpu_features().get("f16c") else np.float32


def automatic_buckets(size: CorpusSize) -> int:
    """The number of n-gram buckets for a corpus of this size."""
    return min(max(BUCKETS_PER_WORD * size.words, MIN_BUCKETS), THESIS_BUCKETS)


def _limit_ngram_steps(ngrams: Floats, used_buckets: Integers, start: StartRows) -> None:
    """In place, move the start's n-grams only by the words' mean step. Unused ones stay."""
    trained = ngrams[used_buckets] / np.float32(start.scale)
    if start.start.subwords:
        ngrams[:] = start.start.subwords.matrix
    before = ngrams[used_buckets] if start.start.subwords else np.zeros_like(trained)
    mean_step = start.steps().mean() if len(start.known) else 1
    steps = np.where(before.any(axis=1, keepdims=True), mean_step, 1)
    ngrams[used_buckets] = before + steps * (trained - before)
