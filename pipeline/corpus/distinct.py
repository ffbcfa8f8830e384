"""Removing repeated records from a corpus, in memory that does not grow with it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from pipeline.corpus.schema import SCHEMA
from pipeline.engine.database import database, escape_glob, ordered
from pipeline.engine.stage import Workspace

BYTES_PER_BUCKET = 8 << 20
RECORDS_PER_TABLE = 10_000
MEMORY = 128 << 20


def distinct_records(files: Sequence[Path], key: str, work: Workspace) -> Iterator[pa.Table]:
    """One record for each value of the columns in `key`, in an order that threads do not change.

    Records are hashed into buckets by key, so each bucket can be searched for repeats on its own.
    """
    with database(work, MEMORY) as db:
        for bucket in write_buckets(db, files, key, BYTES_PER_BUCKET, work.scratch / "buckets"):
            records = ordered(
                db,
                f"""SELECT DISTINCT ON ({key}) * EXCLUDE (part)
                FROM read_parquet($files, hive_partitioning = false)
                ORDER BY id, query, title, tags, owner, source""",
                {"files": bucket},
            )
            for batch in records.to_arrow_reader(RECORDS_PER_TABLE):
                yield pa.table(batch).cast(SCHEMA)


def write_buckets(
    db: DuckDBPyConnection, files: Sequence[Path], key: str, bucket_bytes: int, folder: Path
) -> list[str]:
    """Divide records by the hash of the columns in `key`. Returns a glob for each bucket.

    The column `part` is added, with the file that each record came from.
    """
    size = sum(_uncompressed_size(file) for file in files)
    db.execute(
        f"""COPY (
            SELECT *, hash({key}) % $buckets AS bucket
            FROM read_parquet($files, hive_partitioning = false, filename = 'part')
        ) TO $out (FORMAT parquet, PARTITION_BY bucket)""",
        {
            "files": [escape_glob(file) for file in files],
            "buckets": max(1, math.ceil(size / bucket_bytes)),
            "out": str(folder),
        },
    )
    return [f"{escape_glob(bucket)}/*" for bucket in sorted(folder.glob("*"))]


def _uncompressed_size(file: Path) -> int:
    metadata = pq.read_metadata(file)
    groups = range(metadata.num_row_groups)
    return sum(metadata.row_group(group).total_byte_size for group in groups)
