"""What the stock trainers read: one pair per line, once per user, in random order; or sentences."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embeddings.trainers.counts import PairCounts

LINES_PER_PILE = 20_000_000
WORDS_PER_LINE = 1000  # gensim silently ignores what follows 10,000, and fasttext cuts at 1,024


def write_pair_file(pairs: PairCounts, path: Path, seed: int) -> None:
    """Deal the lines into piles at random, then shuffle each pile in memory."""
    rng = np.random.default_rng(seed)
    pile_count = math.ceil(pairs.size.pairs / LINES_PER_PILE)
    piles = [path.with_name(f"{path.name}.{number}") for number in range(pile_count)]
    for a, b, left in pairs.blocks():
        for number, pile in enumerate(piles):
            dealt = rng.binomial(left, 1 / (pile_count - number))
            left = left - dealt
            with pile.open("ab") as out:
                np.repeat(np.stack([a, b], axis=1).astype(np.int32), dealt, axis=0).tofile(out)

    firsts = pa.array([f"{word} " for word in pairs.words], pa.large_string())
    seconds = pa.array([f"{word}\n" for word in pairs.words], pa.large_string())
    with path.open("wb") as out:
        for pile in piles:
            ids = np.fromfile(pile, np.int32).reshape(-1, 2)
            pile.unlink()
            ids = rng.permuted(ids[rng.permutation(len(ids))], axis=1)
            lines = pc.binary_join_element_wise(
                firsts.take(ids[:, 0]), seconds.take(ids[:, 1]), pa.scalar("", pa.large_string())
            )
            out.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()])


def write_sentence_file(pairs: PairCounts, path: Path) -> None:
    words = pairs.words
    with path.open("w", encoding="utf-8") as out:
        for sentence in pairs.sentences():
            for start in range(0, len(sentence), WORDS_PER_LINE):
                line = sentence[start : start + WORDS_PER_LINE]
                out.write(" ".join(words[word] for word in line) + "\n")


@contextmanager
def temporary_pair_file(pairs: PairCounts, seed: int) -> Iterator[Path]:
    with TemporaryDirectory(prefix="tagvec-") as folder:
        path = Path(folder) / "pairs.txt"
        if pairs.window:
            write_sentence_file(pairs, path)
        else:
            write_pair_file(pairs, path, seed)
        yield path
