"""Joining the rows of tables with one tag per row, in memory that does not grow with them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from pipeline.corpus.distinct import RECORDS_PER_TABLE, write_buckets
from pipeline.corpus.schema import SCHEMA
from pipeline.engine.database import database, ordered
from pipeline.engine.stage import Workspace

BYTES_PER_BUCKET = 2 << 20  # the rows are short, and each takes far more memory than disk
MEMORY = 256 << 20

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


class TagRows:
    """The rows of some Parquet files, hashed into buckets that each hold whole photos."""

    def __init__(self, files: Sequence[Path], work: Workspace) -> None:
        self._work = work
        with database(work, MEMORY) as db:
            folder = work.scratch / "tag-buckets"
            self._buckets = write_buckets(db, files, "id, owner", BYTES_PER_BUCKET, folder)

    def need_joining(self) -> bool:
        """Whether any photo has two rows with different tags."""
        with database(self._work, MEMORY) as db:
            for bucket in self._buckets:
                if db.sql(PHOTOS_WITH_DIFFERENT_ROWS, params={"files": bucket}).fetchall():
                    return True
        return False

    def photo_in_several_files(self) -> tuple[str, list[Path]] | None:
        """The id of a photo to which several files give different tags, and those files."""
        with database(self._work, MEMORY) as db:
            for bucket in self._buckets:
                found = db.sql(PHOTO_IN_SEVERAL_FILES, params={"files": bucket}).fetchall()
                if found:
                    photo, parts = found[0]
                    return photo, [Path(part) for part in parts]
        return None

    def photos(self) -> Iterator[pa.Table]:
        """A record for each photo, with each of its tags once, whatever the rows' order."""
        with database(self._work, MEMORY) as db:
            for bucket in self._buckets:
                records = ordered(db, PHOTOS, {"files": bucket})
                for batch in records.to_arrow_reader(RECORDS_PER_TABLE):
                    yield pa.table(batch).cast(SCHEMA)
