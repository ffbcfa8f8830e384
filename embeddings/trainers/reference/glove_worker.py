"""A script for Python 3.8, outside tagvec's environment: `glove_worker.py FOLDER SETTINGS`."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from scipy.sparse import coo_matrix


def main(folder: Path, settings_json: str) -> None:
    """Train on `counts.npz` in `folder`, save `vectors.npy` there, and print the seconds taken."""
    from glove import Glove

    settings = json.loads(settings_json)
    pairs = np.load(folder / "counts.npz")
    matrix = coo_matrix(
        (pairs["counts"].astype(np.float64), (pairs["a"], pairs["b"])),
        shape=(settings["words"], settings["words"]),
    )
    model = Glove(
        no_components=settings["dim"],
        learning_rate=settings["learning_rate"],
        alpha=settings["alpha"],
        max_count=settings["x_max"],
        random_state=settings["seed"],
    )
    started = time.perf_counter()
    model.fit(matrix, epochs=settings["epochs"], no_threads=settings["threads"])
    sys.stdout.write(str(time.perf_counter() - started))
    np.save(folder / "vectors.npy", model.word_vectors.astype(np.float32))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
