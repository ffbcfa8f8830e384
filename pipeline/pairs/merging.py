"""Adding up the shards: first their words, then their counts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipeline.pairs.database import literal

BYTES_PER_MERGED_PAIR = 200


def merge_words(db: DuckDBPyConnection, files: list[Path], min_users: int) -> tuple[pa.Table, int]:
    """The vocabulary, most used words first, and the number of words too rare for it."""
    db.execute(
        """CREATE TEMP TABLE words AS SELECT word, sum(users)::BIGINT AS users
        FROM read_parquet($files, hive_partitioning = false) WHERE users > 0 GROUP BY word""",
        {"files": [literal(file) for file in files]},
    )
    vocabulary = db.sql(
        """SELECT (row_number() OVER (ORDER BY users DESC, word) - 1)::INTEGER AS id, word, users
        FROM words WHERE users >= ? ORDER BY id""",
        params=[min_users],
    ).to_arrow_table()
    return vocabulary.combine_chunks(), len(db.table("words")) - len(vocabulary)


def merge_counts(db: DuckDBPyConnection, files: list[Path], memory: int) -> Iterator[pa.Table]:
    """The summed counts in order, in ranges of `a` that each fit in memory."""
    sources = {"files": [literal(file) for file in files]}
    rows = db.execute(
        """SELECT a, count(*) AS pairs FROM read_parquet($files, hive_partitioning = false)
        GROUP BY a ORDER BY a""",
        sources,
    ).fetchnumpy()
    ranges = np.cumsum(rows["pairs"]) * BYTES_PER_MERGED_PAIR // memory
    for number in np.unique(ranges):
        words = rows["a"][ranges == number]
        yield db.sql(
            """SELECT a, b, sum(count)::BIGINT AS count
            FROM read_parquet($files, hive_partitioning = false)
            WHERE a BETWEEN $first AND $last GROUP BY a, b ORDER BY a, b""",
            params=sources | {"first": int(words[0]), "last": int(words[-1])},
        ).to_arrow_table()
