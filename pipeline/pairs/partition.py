"""Dealing records into shards of whole users, and reading a shard without its repeats.

A user who would fill much of a shard gets shards of their own, named after them, so that no
amount of uploading takes more memory.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from embeddings.arrays import Integers

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SOLE_USER = r"shard-u(\d+)-\d+"
BYTES_PER_PHOTO = 3000  # at the peak of splitting a shard into words
BYTES_PER_TEXT_BYTE = 20  # the same, where records are long
LARGE_SHARE = 0.25  # of a shard
ROWS_PER_BATCH = 2048

LARGE_USERS = """
    CREATE TEMP TABLE large AS
    SELECT owner, row_number() OVER (ORDER BY owner) AS number, ceil(shards)::UBIGINT AS pieces
    FROM (
        SELECT owner, greatest(count(*) * $per_photo, $per_byte * sum(
            strlen(concat(title, array_to_string(tags, '')))
        )) / $room AS shards
        FROM read_parquet($files, hive_partitioning = false) WHERE owner IS NOT NULL GROUP BY owner
    ) WHERE shards > $share
"""
NO_LARGE_USERS = "CREATE TEMP TABLE large (owner VARCHAR, number BIGINT, pieces UBIGINT)"
# A record without an owner is its own user, named after its text, so each text counts once.
# Ids only match within one owner and text, since unrelated tables may both count from 1.
PHOTOS = """
    SELECT coalesce(owner, text) AS "user", owner IS NOT NULL AS owned, title, tags,
           CASE WHEN owner IS NULL THEN text ELSE concat(text, id) END AS photo,
           hash(title, tags) AS spelling, hash(photo) AS lot,
           CASE WHEN number IS NULL THEN concat('shard-', hash(coalesce(owner, text)) % $shards)
                ELSE concat('shard-u', number, '-', hash(text, id) % pieces) END AS shard
    FROM (
        SELECT *, md5(concat_ws(chr(10), lower(coalesce(title, '')), array_to_string(
            list_sort(list_distinct(list_transform(tags, lambda tag: lower(tag)))), chr(9)
        ))) AS text
        FROM read_parquet($files, hive_partitioning = false)
    ) LEFT JOIN large USING (owner)
"""


def sole_user(shard: str) -> int | None:
    """The number of the one user whose records this shard holds some of."""
    return int(found[1]) if (found := re.fullmatch(SOLE_USER, shard)) else None


def partition(
    db: "DuckDBPyConnection", files: list[str], shards: int, room: int | None, out: Path
) -> list[str]:
    """Write a file for each shard that is not empty, and return their names.

    `room` is the memory for one shard, or None if any user fits.
    """
    out.mkdir()
    if room:
        costs = {"per_photo": BYTES_PER_PHOTO, "per_byte": BYTES_PER_TEXT_BYTE}
        db.execute(LARGE_USERS, {"files": files, "room": room, "share": LARGE_SHARE} | costs)
    else:
        db.execute(NO_LARGE_USERS)
    photos = db.sql(PHOTOS, params={"files": files, "shards": shards}).to_arrow_reader(
        ROWS_PER_BATCH
    )
    for table in _gathered(photos, min((room or 1 << 30) // 8, 1 << 26)):
        numbers, names = encoded(table["shard"])
        table, ends = table.take(np.argsort(numbers)), np.cumsum(np.bincount(numbers))
        for name, start, end in zip(names.to_pylist(), [0, *ends[:-1]], ends, strict=True):
            with (out / name).open("ab") as file, pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table[start:end])
    return sorted(file.name for file in out.iterdir())


def distinct_photos(path: Path) -> pa.Table:
    """Sorted by `user`, which is now a number."""
    tables = []
    with pa.OSFile(str(path)) as file:
        while file.tell() < file.size():
            tables.append(pa.ipc.open_stream(file).read_all())
    table = pa.concat_tables(tables)
    keys = encoded(table["user"])[0].astype(np.int64) << 32 | encoded(table["photo"])[0]
    order = np.lexsort([table["spelling"].to_numpy(), keys])  # the same of each in any order
    rows = order[np.diff(keys[order], prepend=-1) != 0]
    users = pa.array((keys[rows] >> 32).astype(np.int32))
    return table.select(["owned", "lot", "title", "tags"]).take(rows).append_column("user", users)


def encoded(texts: pa.ChunkedArray) -> tuple[Integers, pa.Array]:
    """Each text's number, and the distinct texts."""
    coded = texts.cast(pa.large_string()).combine_chunks().dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary


def _gathered(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    waiting, held = [], 0
    for batch in batches:
        waiting.append(batch)
        if (held := held + batch.nbytes) > size:
            yield pa.Table.from_batches(waiting)
            waiting, held = [], 0
    if held:
        yield pa.Table.from_batches(waiting)
