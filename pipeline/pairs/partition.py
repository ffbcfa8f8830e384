"""Partitioning records into shards of whole users, and reading a shard without its repeats.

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
MAX_BUFFER_BYTES = 64 << 20  # of records that wait to be written to their shards

RECORD_HASH = "hash(owner, id, title, tags)"
TEXT = """md5(concat_ws(chr(10), lower(coalesce(title, '')), array_to_string(
    list_sort(list_distinct(list_transform(tags, lambda tag: lower(tag)))), chr(9)
)))"""
USER_HASH = "hash(coalesce(owner, text))"

# The view `records` is what goes into the shards: all of `corpus`, or the touched users' part.
ALL_RECORDS = f"CREATE TEMP VIEW records AS SELECT *, {TEXT} AS text FROM corpus"
# `wanted` spares working out every record's text; `touched` decides, even if two hashes collide.
TOUCHED_RECORDS = f"""
    CREATE TEMP TABLE candidates AS
    SELECT *, {TEXT} AS text FROM records_of_wanted WHERE {RECORD_HASH} IN (FROM wanted);
    CREATE TEMP VIEW records AS FROM candidates WHERE {USER_HASH} IN (FROM touched);
"""
# The users who get shards of their own, with a number for each and how many shards they need.
LARGE_USERS = """
    CREATE TEMP TABLE large AS
    SELECT owner, row_number() OVER (ORDER BY owner) AS number, ceil(shards)::UBIGINT AS pieces
    FROM (
        SELECT owner, greatest(count(*) * $per_photo, $per_byte * sum(
            strlen(concat(title, array_to_string(tags, '')))
        )) / $room AS shards
        FROM records WHERE owner IS NOT NULL GROUP BY owner
    ) WHERE shards > $share
"""
NO_LARGE_USERS = "CREATE TEMP TABLE large (owner VARCHAR, number BIGINT, pieces UBIGINT)"
# A record without an owner is its own user, named after its text, so each text counts once.
# Ids only match within one owner and text, since unrelated tables may both count from 1.
# `spelling` chooses among the repeats of a photo; `sample_hash` picks the photos of a share.
PHOTOS = f"""
    SELECT coalesce(owner, text) AS "user", owner IS NOT NULL AS owned, title, tags,
           CASE WHEN owner IS NULL THEN text ELSE concat(text, id) END AS photo,
           hash(title, tags) AS spelling, hash(photo) AS sample_hash,
           {RECORD_HASH} AS record_hash, {USER_HASH} AS user_hash,
           CASE WHEN number IS NULL THEN concat('shard-', $first + user_hash % $shards)
                ELSE concat('shard-u', $first + number, '-', hash(text, id) % pieces) END AS shard
    FROM records LEFT JOIN large USING (owner)
"""


def sole_user(shard: str) -> int | None:
    """The number of the large user that a shard is named after, or None for a shared shard."""
    match = re.fullmatch(SOLE_USER, shard)
    return int(match[1]) if match else None


def next_number(shards: Iterable[str]) -> int:
    """A number above those of these shards and of their large users."""
    return max((int(name.split("-")[1].removeprefix("u")) + 1 for name in shards), default=0)


def partition(
    db: "DuckDBPyConnection", shards: int, room: int | None, out: Path, first: int = 0
) -> list[str]:
    """Write a file for each shard of the view `records` that is not empty, and return their names.

    `room` is the memory for one shard, or None if any user fits. Numbers start at `first`.
    """
    out.mkdir()
    if room:
        parameters = {
            "room": room,
            "share": LARGE_SHARE,
            "per_photo": BYTES_PER_PHOTO,
            "per_byte": BYTES_PER_TEXT_BYTE,
        }
        db.execute(LARGE_USERS, parameters)
        buffer_bytes = min(room // 8, MAX_BUFFER_BYTES)
    else:
        db.execute(NO_LARGE_USERS)
        buffer_bytes = MAX_BUFFER_BYTES
    photos = db.sql(PHOTOS, params={"first": first, "shards": shards})
    for table in _join_batches(photos.to_arrow_reader(ROWS_PER_BATCH), buffer_bytes):
        _append_to_shards(table, out)
    return sorted(file.name for file in out.iterdir())


def sorted_records(path: Path) -> pa.Table:
    """Read a shard's file, sorted by `user`, which becomes a number. `repeat` marks the repeats."""
    tables = []
    with pa.OSFile(str(path)) as file:
        while file.tell() < file.size():
            tables.append(pa.ipc.open_stream(file).read_all())
    table = pa.concat_tables(tables)
    user_numbers, _ = dictionary_encode(table["user"])
    photo_numbers, _ = dictionary_encode(table["photo"])
    keys = user_numbers.astype(np.int64) << 32 | photo_numbers
    # Ties are broken by spelling, so that the same repeat is kept whatever the records' order.
    order = np.lexsort([table["spelling"].to_numpy(), keys])
    return (
        table.select(["owned", "sample_hash", "record_hash", "user_hash", "title", "tags"])
        .take(order)
        .append_column("user", pa.array(user_numbers[order]))
        .append_column("repeat", pa.array(np.diff(keys[order], prepend=-1) == 0))
    )


def dictionary_encode(texts: pa.ChunkedArray) -> tuple[Integers, pa.Array]:
    """Each text's number, and the distinct texts."""
    coded = texts.cast(pa.large_string()).combine_chunks().dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary


def _append_to_shards(table: pa.Table, out: Path) -> None:
    """Add each photo to the file of its shard, which is a series of Arrow streams."""
    shard_numbers, names = dictionary_encode(table["shard"])
    table = table.take(np.argsort(shard_numbers))
    start = 0
    for name, count in zip(names.to_pylist(), np.bincount(shard_numbers), strict=True):
        with (out / name).open("ab") as file, pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table[start : start + count])
        start += count


def _join_batches(batches: Iterable[pa.RecordBatch], table_bytes: int) -> Iterator[pa.Table]:
    """Join small batches into tables of just over `table_bytes`."""
    waiting = []
    size = 0
    for batch in batches:
        waiting.append(batch)
        size += batch.nbytes
        if size > table_bytes:
            yield pa.Table.from_batches(waiting)
            waiting = []
            size = 0
    if size:
        yield pa.Table.from_batches(waiting)
