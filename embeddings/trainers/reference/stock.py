"""The stock trainers: gensim's word2vec, the original fastText, and glove-python-binary.

They read one pair per line, once per user.
"""

import ctypes
import json
import math
import platform
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Job
from embeddings.trainers.counts import CorpusSize, PairCounts
from embeddings.trainers.fasttext import FastText, automatic_buckets
from embeddings.trainers.glove import GloVe
from embeddings.trainers.word2vec import Word2Vec
from embeddings.vectors.table import Subwords, WordVectors

LINES_PER_SHARD = 20_000_000
WORDS_PER_LINE = 1000  # gensim silently ignores what follows 10,000, and fasttext cuts at 1,024
M_PERTURB = -6  # glibc's option for filling newly allocated memory
WORKER = Path(__file__).with_name("glove_worker.py")


def write_pair_file(pairs: PairCounts, path: Path, seed: int) -> None:
    """Write each pair as a line, as often as it was counted, in random order."""
    import pyarrow.compute as pc

    rng = np.random.default_rng(seed)
    shards = _write_random_shards(pairs, path, rng)
    first_words = pa.array([f"{word} " for word in pairs.words], pa.large_string())
    second_words = pa.array([f"{word}\n" for word in pairs.words], pa.large_string())
    no_separator = pa.scalar("", pa.large_string())
    with path.open("wb") as out:
        for shard in shards:
            ids = np.fromfile(shard, np.int32).reshape(-1, 2)
            shard.unlink()
            ids = ids[rng.permutation(len(ids))]  # shuffle the lines
            ids = rng.permuted(ids, axis=1)  # and the two words of each
            lines = pc.binary_join_element_wise(
                first_words.take(ids[:, 0]), second_words.take(ids[:, 1]), no_separator
            )
            # Arrow keeps an array's strings end to end in its third buffer.
            text = lines.buffers()[2]
            text_bytes = pc.sum(pc.binary_length(lines), min_count=0).as_py()
            out.write(text[:text_bytes])


def _write_random_shards(pairs: PairCounts, path: Path, rng: np.random.Generator) -> list[Path]:
    """Send each occurrence of a pair to a random file beside `path` that fits in memory."""
    shard_count = math.ceil(pairs.size.pairs / LINES_PER_SHARD)
    shards = [path.with_name(f"{path.name}.{number}") for number in range(shard_count)]
    for a, b, counts in pairs.blocks():
        ids = np.stack([a, b], axis=1).astype(np.int32)
        remaining = counts
        for number, shard in enumerate(shards):
            repeats = rng.binomial(remaining, 1 / (shard_count - number))
            remaining = remaining - repeats
            with shard.open("ab") as out:
                np.repeat(ids, repeats, axis=0).tofile(out)
    return shards


def write_sentence_file(pairs: PairCounts, path: Path) -> None:
    """Write the running text, a sentence per line, splitting very long ones."""
    words = pairs.words
    with path.open("w", encoding="utf-8") as out:
        for sentence in pairs.sentences():
            for start in range(0, len(sentence), WORDS_PER_LINE):
                line = sentence[start : start + WORDS_PER_LINE]
                out.write(" ".join(words[word] for word in line) + "\n")


@contextmanager
def temporary_pair_file(pairs: PairCounts, seed: int) -> Iterator[Path]:
    """Yield a temporary training file: sentences for running text, and pairs for tags."""
    with TemporaryDirectory(prefix="tagvec-") as folder:
        path = Path(folder) / "pairs.txt"
        if pairs.window:
            write_sentence_file(pairs, path)
        else:
            write_pair_file(pairs, path, seed)
        yield path


@dataclass(kw_only=True)
class StockWord2Vec(Word2Vec):
    """gensim's skip-gram, with the published settings."""

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return self._published_settings(size)  # the library has no word rates

    def _load_engine(self) -> None:
        """The library needs no kernels."""

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        with temporary_pair_file(job.pairs, self.seed) as path:
            return self.train_on_file(path, job.pairs.window or 1), []

    def train_on_file(self, path: Path, window: int = 1) -> WordVectors:
        """Train on a text file of one pair or sentence per line."""
        from gensim.models import Word2Vec as Gensim

        model = Gensim(
            corpus_file=str(path),
            sg=1,
            hs=0,
            window=window,
            min_count=1,  # the vocabulary is already filtered, by users
            vector_size=self.dim,
            epochs=self.epochs,
            alpha=self.learning_rate,
            negative=self.negatives,
            sample=self.sample,
            seed=self.seed,
            workers=self.threads,
        )
        return WordVectors(model.wv.index_to_key, model.wv.vectors)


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


@dataclass(kw_only=True)
class StockGloVe(GloVe):
    """glove-python-binary, run by the interpreter `glove_python`."""

    glove_python: str = field(default="", compare=False)

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return self._published_settings(size)  # the library has no noise pairs

    def _load_engine(self) -> None:
        """The library needs no kernels."""

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        vectors, _seconds = self.train_on_counts(job.pairs)
        return vectors, []

    def train_on_counts(self, pairs: PairCounts) -> tuple[WordVectors, float]:
        """The vectors, and the seconds that the library itself took."""
        if not shutil.which(self.glove_python):
            message = (
                "the reference GloVe needs a Python 3.8 that has glove-python-binary: "
                "name it with `glove_python` or TAGVEC_GLOVE_PYTHON"
            )
            if self.glove_python:
                message += f" ({self.glove_python} is not a program)"
            raise EmbeddingError(message)
        a, b, counts = (np.concatenate(column) for column in zip(*pairs.blocks(), strict=True))
        settings = json.dumps(
            self.settings() | {"threads": self.threads, "words": len(pairs.words)}
        )
        with TemporaryDirectory(prefix="tagvec-") as folder:
            np.savez(Path(folder) / "counts.npz", a=a, b=b, counts=counts)
            command = [self.glove_python, "-I", str(WORKER), folder, settings]
            finished = subprocess.run(command, capture_output=True, text=True, check=False)
            if finished.returncode:
                last_line = finished.stderr.strip().split("\n")[-1]
                cause = last_line or finished.returncode
                raise EmbeddingError(f"glove-python-binary failed in {self.glove_python}: {cause}")
            matrix = np.load(Path(folder) / "vectors.npy")
            return WordVectors(pairs.words, matrix), float(finished.stdout)
