"""How long a loaded builder takes for each list: python -m benchmarks.prototypes_speed."""

import time

import numpy as np

from embeddings.vectors.table import WordVectors
from pipeline.prototypes.builder import PrototypeBuilder
from pipeline.prototypes.lookup import LoadedVectors

WORDS = 500_000
NAMES = 100


def main() -> None:
    """The first list pays for an index of the words, and the later ones do not."""
    rng = np.random.default_rng(0)
    words = [f"word{number}" for number in range(WORDS)]
    matrix = rng.standard_normal((WORDS, 300), np.float32)
    builder = PrototypeBuilder(LoadedVectors.of(WordVectors(words, matrix)))
    for number in range(1, 4):
        names = [f"{words[a]} {words[b]}" for a, b in rng.integers(WORDS, size=(NAMES, 2))]
        start = time.perf_counter()
        builder.build(names)
        print(f"list {number} of {NAMES} names: {1000 * (time.perf_counter() - start):.0f} ms")


if __name__ == "__main__":
    main()
