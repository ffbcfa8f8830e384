"""Splitting the pair counts into shards: files that fit in memory and each sample all pairs.

Stored counts are sorted by word. Read in that order, a frequent word would get a whole epoch's
positive updates at once, and only negative ones for the rest of the epoch.
"""

import math
from pathlib import Path

import numpy as np

from embeddings.trainers.counts import PairBlock, PairCounts

PAIRS_PER_SHARD = 3_000_000  # counted with repeats
BYTES_PER_SHARD = 40 * PAIRS_PER_SHARD  # the memory that training on one shard takes
MAX_COUNT = 2**31 - 1


def write_shards(pairs: PairCounts, folder: Path, threads: int) -> list[Path]:
    """Write the pairs round-robin into shards, whose number is a multiple of `threads`."""
    shard_count = threads * math.ceil(pairs.size.pairs / (threads * PAIRS_PER_SHARD))
    paths = [folder / f"{number}.shard" for number in range(shard_count)]
    written = 0
    for a, b, counts in pairs.blocks():
        rows = np.stack([a, b, np.minimum(counts, MAX_COUNT)], axis=1, dtype=np.int32)
        for number, path in enumerate(paths):
            first = (number - written) % shard_count  # carry on where the last block stopped
            with path.open("ab") as file:
                file.write(rows[first::shard_count].tobytes())
        written += len(rows)
    return paths


def read_shard(path: Path) -> PairBlock:
    """Load one shard, with each column contiguous as the kernels need it."""
    rows = np.fromfile(path, np.int32).reshape(-1, 3)
    return PairBlock(a=rows[:, 0].copy(), b=rows[:, 1].copy(), counts=rows[:, 2].copy())
