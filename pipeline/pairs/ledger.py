"""A shard's ledger: a row for each record that went into it, and what became of that record.

The rows are sorted by user, and those that were kept are the shard's photos, in the same order.
"""

from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from embeddings.arrays import Integers

LEDGER = "ledger.parquet"


class Fate(IntEnum):
    """Whether a record was kept, or why it was not."""

    KEPT = 0
    REPEATED = 1
    REPEATED_WITHOUT_OWNER = 2
    OUTSIDE_SHARE = 3
    NO_WORDS = 4
    TOO_MANY_WORDS = 5


class Ledger(NamedTuple):
    """Records and users are 64-bit hashes."""

    record_hash: Integers
    user_hash: Integers
    fate: Integers

    def select(self, wanted: np.ndarray) -> "Ledger":
        """The rows where `wanted` is true."""
        return Ledger(self.record_hash[wanted], self.user_hash[wanted], self.fate[wanted])

    def save(self, folder: Path) -> None:
        """Add the ledger to a shard's folder."""
        pq.write_table(pa.table(self._asdict()), folder / LEDGER, use_dictionary=False)

    @classmethod
    def load(cls, folder: Path) -> "Ledger":
        """Read what `save` wrote."""
        table = pq.ParquetFile(folder / LEDGER).read()
        return cls(*(table[name].to_numpy() for name in cls._fields))
