"""word2vec by gensim, in its fastest mode (`corpus_file`)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from embeddings.trainers.base import Job
from embeddings.trainers.counts import CorpusSize
from embeddings.trainers.word2vec import Word2Vec
from embeddings.vectors.table import WordVectors


@dataclass(kw_only=True)
class StockWord2Vec(Word2Vec):
    """gensim's skip-gram, with the published settings."""

    def _automatic_settings(self, size: CorpusSize) -> dict[str, Any]:
        return self._published_settings(size)  # the library has no word rates

    def _load_engine(self) -> None:
        """The library needs no kernels."""

    def _train(self, job: Job) -> tuple[WordVectors, list[float]]:
        from embeddings.trainers.reference.pair_file import temporary_pair_file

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
