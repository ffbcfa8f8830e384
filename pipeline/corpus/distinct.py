"""Removing repeated records from a corpus, in memory that does not grow with it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.corpus.schema import SCHEMA
from pipeline.engine.database import database, literal
from pipeline.engine.stage import Workspace

BYTES_PER_PILE = 8 << 20
RECORDS_PER_TABLE = 10_000
MEMORY = 128 << 20


def distinct_records(files: Sequence[Path], key: str, work: Workspace) -> Iterator[pa.Table]:
    """One record for each value of the columns in `key`, in an order that threads do not change.

    Records are dealt into piles by key, so each pile can be searched for repeats on its own.
    """
    footers = map(pq.read_metadata, files)
    size = sum(
        each.row_group(n).total_byte_size for each in footers for n in range(each.num_row_groups)
    )
    folder = work.scratch / "piles"
    with database(work, MEMORY) as db:
        db.execute(
            f"""COPY (
                SELECT *, hash({key}) % $piles AS pile
                FROM read_parquet($files, hive_partitioning = false)
            ) TO $out (FORMAT parquet, PARTITION_BY pile)""",
            {
                "files": [literal(file) for file in files],
                "piles": max(1, math.ceil(size / BYTES_PER_PILE)),
                "out": str(folder),
            },
        )
        for pile in sorted(folder.glob("*")):
            records = db.sql(
                f"""SELECT DISTINCT ON ({key}) *
                FROM read_parquet($files, hive_partitioning = false)
                ORDER BY id, query, title, tags, owner, source""",
                params={"files": f"{literal(pile)}/*"},
            )
            for batch in records.to_arrow_reader(RECORDS_PER_TABLE):
                yield pa.table(batch).cast(SCHEMA)
