"""Splitting the pairs into shards on disk, each of which fits in memory."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from embeddings.arrays import Integers
from embeddings.trainers.counts import PairBlock
from embeddings.trainers.kernels.primitives import kernel

MAX_COUNT = 2**31 - 1

# Receives a block and the number of pairs before it, and returns each pair's shard.
ShardChoice = Callable[[PairBlock, int], Integers]


def write_shards(
    blocks: Iterable[PairBlock], folder: Path, count: int, choose: ShardChoice
) -> list[Path]:
    """Write each pair into one of `count` files, as a row of a, b and its count."""
    paths = [folder / f"{number}.shard" for number in range(count)]
    written = 0
    for block in blocks:
        rows, ends = _sort_by_shard(*block, choose(block, written), count)
        for path, own in zip(paths, np.split(rows, ends[:-1]), strict=True):
            with path.open("ab") as file:
                file.write(own.data)
        written += len(rows)
    return paths


def read_shard(path: Path) -> PairBlock:
    """Load one shard."""
    return PairBlock(*np.fromfile(path, np.int32).reshape(-1, 3).T)


@kernel
def _sort_by_shard(
    a: Integers, b: Integers, counts: Integers, shards: Integers, count: int
) -> tuple[Integers, Integers]:
    """The rows (pairs, 3) in the order of their `shards`, and where each shard's rows end."""
    sizes = np.zeros(count, np.int64)
    for shard in shards:
        sizes[shard] += 1
    next_free = sizes.cumsum() - sizes
    rows = np.empty((len(a), 3), np.int32)
    for i, shard in enumerate(shards):
        row = next_free[shard]
        next_free[shard] += 1
        rows[row, 0] = a[i]
        rows[row, 1] = b[i]
        rows[row, 2] = min(counts[i], MAX_COUNT)
    return rows, next_free
