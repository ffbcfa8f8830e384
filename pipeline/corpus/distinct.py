"""Dropping repeated records and joining rows of tags, in bounded memory."""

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

TAG_BYTES_PER_BUCKET = 2 << 20  # the rows are short, and each takes far more memory than disk
TAG_MEMORY = 256 << 20

# A photo's title may be on its first row only.
ROWS = """
    SELECT id, owner, tags, query, source,
           coalesce(title, min(title) OVER (PARTITION BY id, owner)) AS title
    FROM read_parquet($files, hive_partitioning = false)
"""
PHOTOS_WITH_DIFFERENT_ROWS = f"""
    SELECT id FROM ({ROWS}) GROUP BY id, owner, title HAVING count(DISTINCT tags) > 1 LIMIT 1
"""
PHOTO_IN_SEVERAL_FILES = """
    SELECT id, list(part ORDER BY part) FROM (
        SELECT id, owner, part, list_sort(list_distinct(flatten(list(tags)))) AS tags
        FROM read_parquet($files, hive_partitioning = false) GROUP BY id, owner, part
    ) GROUP BY id, owner HAVING count(DISTINCT tags) > 1 ORDER BY id LIMIT 1
"""
PHOTOS = f"""
    SELECT id, owner, title, list_sort(list_distinct(flatten(list(tags)))) AS tags,
           min(query) AS query, min(source) AS source
    FROM ({ROWS}) GROUP BY id, owner, title ORDER BY id, owner, title
"""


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


class TagRows:
    """The rows of some Parquet files, hashed into buckets that each hold whole photos."""

    def __init__(self, files: Sequence[Path], work: Workspace) -> None:
        self._work = work
        with database(work, TAG_MEMORY) as db:
            folder = work.scratch / "tag-buckets"
            self._buckets = write_buckets(db, files, "id, owner", TAG_BYTES_PER_BUCKET, folder)

    def need_joining(self) -> bool:
        """Whether any photo has two rows with different tags."""
        with database(self._work, TAG_MEMORY) as db:
            for bucket in self._buckets:
                if db.sql(PHOTOS_WITH_DIFFERENT_ROWS, params={"files": bucket}).fetchall():
                    return True
        return False

    def photo_in_several_files(self) -> tuple[str, list[Path]] | None:
        """The id of a photo to which several files give different tags, and those files."""
        with database(self._work, TAG_MEMORY) as db:
            for bucket in self._buckets:
                found = db.sql(PHOTO_IN_SEVERAL_FILES, params={"files": bucket}).fetchall()
                if found:
                    photo, parts = found[0]
                    return photo, [Path(part) for part in parts]
        return None

    def photos(self) -> Iterator[pa.Table]:
        """A record for each photo, with each of its tags once, whatever the rows' order."""
        with database(self._work, TAG_MEMORY) as db:
            for bucket in self._buckets:
                records = ordered(db, PHOTOS, {"files": bucket})
                for batch in records.to_arrow_reader(RECORDS_PER_TABLE):
                    yield pa.table(batch).cast(SCHEMA)
