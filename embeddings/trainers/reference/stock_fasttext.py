"""fastText by the original library."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Job
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.fasttext import FastText, automatic_buckets
from embeddings.vectors.subwords import Subwords
from embeddings.vectors.table import WordVectors

M_PERTURB = -6  # glibc's option for filling newly allocated memory


@contextmanager
def zeroed_allocations() -> Iterator[None]:
    """Make glibc fill new memory with zeros.

    fasttext 0.9.3 initialises a tenth of its matrix per thread, and trains on whatever the rest
    holds. Large matrices get zeros from the system, but small ones do not.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_PERTURB, 0xFF)  # new memory is filled with the complement
    try:
        yield
    finally:
        mallopt(M_PERTURB, 0)


@dataclass(kw_only=True)
class StockFastText(FastText):
    """The `fasttext` library, with the published settings."""

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        # The library has no word rates.
        return self._published_settings(size) | {"buckets": automatic_buckets(size)}

    def _load_engine(self) -> None:
        """The library needs no kernels."""

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        from embeddings.trainers.reference.pair_file import temporary_pair_file

        if not find_spec("fasttext"):
            raise EmbeddingError(
                "the reference fastText needs the 'fasttext' extra: "
                "run pip install '.[fasttext]' in the tagvec checkout"
            )
        with temporary_pair_file(job.pairs, self.seed) as path, zeroed_allocations():
            return self.train_on_file(path, job.pairs.window or 10), []

    def train_on_file(self, path: Path, window: int = 10) -> WordVectors:
        """Train on a text file of one pair or sentence per line."""
        import fasttext

        try:
            model = fasttext.train_unsupervised(
                str(path),
                model="skipgram",
                ws=window,
                minCount=1,  # the vocabulary is already filtered, by users
                dim=self.dim,
                epoch=self.epochs,
                lr=self.learning_rate,
                neg=self.negatives,
                t=self.sample,
                minn=self.min_n,
                maxn=self.max_n,
                bucket=self.buckets,
                thread=self.threads,
                verbose=0,
            )
        except RuntimeError as error:
            raise EmbeddingError(f"fasttext failed: {error}") from None
        words = model.get_words()
        matrix = np.stack([model.get_word_vector(word) for word in words])
        subwords = Subwords(model.get_input_matrix()[len(words) :], self.min_n, self.max_n)
        return WordVectors(words, matrix, subwords)
