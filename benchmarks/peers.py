"""One stock trainer in a process of its own: `python -m benchmarks.peers MODEL PAIRS SETTINGS`.

It writes its vectors and the seconds of its training alone, on input that is already prepared.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.measure import timed
from embeddings.trainers import make_trainer
from embeddings.vectors.formats import WRITERS
from pipeline.pairs.files import StoredPairs
from pipeline.store.artifact import open_artifact

PAIR_FILE = Path("../pairs.txt")


def main(model: str, folder: str, settings: str) -> None:
    """Train the stock `model`, write `vectors.bin`, and print the seconds that training took."""
    pairs = StoredPairs(open_artifact(Path(folder), "pairs"))
    trainer: Any = make_trainer(model, "reference", **json.loads(settings)).with_automatic_settings(
        pairs.size
    )
    if model == "glove":
        vectors, seconds = trainer.train_on_counts(pairs)
    else:
        # Imported beforehand, so that the import is not timed.
        import_module("gensim.models" if model == "word2vec" else "fasttext")
        vectors, seconds = timed(lambda: trainer.train_on_file(PAIR_FILE))
    write = WRITERS["fasttext-bin" if vectors.subwords else "word2vec-binary"]
    write(vectors, Path("vectors.bin"))
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
