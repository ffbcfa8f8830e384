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

LINES_PER_SHARD = 20_000_000
WORDS_PER_LINE = 1000  # gensim silently ignores what follows 10,000, and fasttext cuts at 1,024


def write_pair_file(pairs: PairCounts, path: Path, seed: int) -> None:
    """Write each pair as a line, as often as it was counted, in random order."""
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
