"""GloVe by glove-python-binary, which needs Python 3.8 and so runs in another interpreter."""

import json
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from embeddings.errors import EmbeddingError
from embeddings.trainers.base import Job
from embeddings.trainers.counts import CorpusSize, PairCounts
from embeddings.trainers.glove import GloVe
from embeddings.vectors.table import WordVectors

WORKER = Path(__file__).with_name("glove_worker.py")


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
                "name it with --glove-python or TAGVEC_GLOVE_PYTHON"
            )
            if self.glove_python:
                message += f" ({self.glove_python} is not a program)"
            raise EmbeddingError(message)
        blocks = list(pairs.blocks())
        a = np.concatenate([block.a for block in blocks])
        b = np.concatenate([block.b for block in blocks])
        counts = np.concatenate([block.counts for block in blocks])
        del blocks  # the other process needs the memory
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
