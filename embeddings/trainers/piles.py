"""The counts dealt into files that are each a fair sample of all pairs, and fit in memory.

Stored counts are sorted by word. Read in that order, a frequent word would get a whole epoch's
pull at once, and be pushed away as noise for the rest of it.
"""

import math
from pathlib import Path

import numpy as np

from embeddings.trainers.counts import PairBlock, PairCounts

PAIRS_PER_PILE = 3_000_000  # counted with repeats
BYTES_PER_PILE = 40 * PAIRS_PER_PILE  # while it is trained on
MAX_COUNT = 2**31 - 1


def deal(pairs: PairCounts, folder: Path, threads: int) -> list[Path]:
    """As many piles for each thread."""
    count = threads * math.ceil(pairs.size.pairs / (threads * PAIRS_PER_PILE))
    piles, dealt = [folder / f"{number}.pile" for number in range(count)], 0
    for a, b, counts in pairs.blocks():
        rows = np.stack([a, b, np.minimum(counts, MAX_COUNT)], axis=1, dtype=np.int32)
        for number, pile in enumerate(piles):
            with pile.open("ab") as file:
                file.write(rows[(number - dealt) % count :: count].tobytes())
        dealt += len(rows)
    return piles


def read_pile(path: Path) -> PairBlock:
    rows = np.fromfile(path, np.int32).reshape(-1, 3)
    return PairBlock(*(np.ascontiguousarray(column) for column in rows.T))
