"""YFCC100M: tab-separated in 23 or 25 columns, or a SQLite database. Its text is form-encoded."""

import codecs
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.corpus.schema import SCHEMA
from pipeline.errors import InputError
from pipeline.files.archives import DamagedError, first_bytes, read_chunks
from pipeline.files.text import MAX_LINE_LENGTH
from pipeline.sources.base import Reading
from pipeline.sources.form_encoding import decode_utf8, unquote_column

SQLITE_MAGIC = b"SQLite format 3\0"
BYTES_AT_ONCE = 8 << 20
ROWS_AT_ONCE = 10_000

# The values of the column `marker`.
PHOTO = b"0"
VIDEO = b"1"
HEADER = b"marker"


class Layout(NamedTuple):
    """Where the columns that matter are, under their names in the database."""

    photoid: int
    uid: int
    title: int
    usertags: int
    marker: int

    @property
    def width(self) -> int:
        """The number of columns; the marker is the last."""
        return self.marker + 1


LAYOUTS = {  # by the number of columns
    23: Layout(photoid=0, uid=1, title=6, usertags=8, marker=22),
    25: Layout(photoid=1, uid=3, title=8, usertags=10, marker=24),
}


def layout_of(line: bytes) -> Layout | None:
    """Return the layout of a YFCC100M row or header, or None for any other line."""
    cells = _cells(line)
    layout = LAYOUTS.get(len(cells))
    if layout is None or cells[layout.marker] not in (PHOTO, VIDEO, HEADER):
        return None
    if cells[layout.photoid].isdigit() or cells[layout.usertags] == b"usertags":
        return layout
    return None


def read_yfcc(reading: Reading) -> Iterator[pa.Table]:
    """Read YFCC100M's photos. A second thread reads a block while the caller stores the last."""
    tables = _photo_tables(reading)
    with ThreadPoolExecutor(1) as reader:
        table = reader.submit(next, tables, None).result()
        while table is not None:
            next_table = reader.submit(next, tables, None)
            yield table
            table = next_table.result()


def _photo_tables(reading: Reading) -> Iterator[pa.Table]:
    import pyarrow.compute as pc

    is_database = first_bytes(reading.path).startswith(SQLITE_MAGIC)
    blocks = _database_rows(reading) if is_database else _text_rows(reading)
    for rows in blocks:
        markers = rows["marker"]
        reading.drop("videos", pc.sum(pc.equal(markers, VIDEO), min_count=0).as_py())
        is_photo = pc.invert(pc.is_in(markers, pa.array([VIDEO, HEADER])))
        yield _records(rows.filter(is_photo))


def _records(rows: pa.Table) -> pa.Table:
    """Decode a table of raw bytes into a table of records."""
    columns = {
        "id": decode_utf8(rows["photoid"].combine_chunks()),
        "owner": _null_if_empty(decode_utf8(rows["uid"].combine_chunks())),
        "title": _null_if_empty(unquote_column(rows["title"].combine_chunks())),
        "tags": _tag_lists(rows["usertags"].combine_chunks()),
        "query": pa.nulls(len(rows), pa.string()),
        "source": pa.repeat("yfcc100m", len(rows)),
    }
    return pa.table(columns, schema=SCHEMA)


def _null_if_empty(texts: pa.StringArray) -> pa.StringArray:
    import pyarrow.compute as pc

    return pc.if_else(pc.equal(texts, ""), None, texts)


def _tag_lists(cells: pa.BinaryArray) -> pa.ListArray:
    """Split cells of comma-separated tags, and leave out empty tags."""
    import pyarrow.compute as pc

    lists = pc.split_pattern(cells, b",")  # before decoding, since a tag may hold an encoded comma
    tags = lists.flatten()
    is_kept = pc.binary_length(tags).to_numpy() > 0
    kept_before = np.concatenate([[0], np.cumsum(is_kept)])
    offsets = kept_before[lists.offsets.to_numpy()].astype(np.int32)
    return pa.ListArray.from_arrays(offsets, unquote_column(tags.filter(is_kept)))


def _text_rows(reading: Reading) -> Iterator[pa.Table]:
    layout = None
    first_line = 1
    try:
        for block in _blocks_of_lines(reading):
            if not block.isspace():
                if layout is None:
                    layout = _first_layout(block, reading)
                yield _parse(block, layout, first_line, reading)
            first_line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    except DamagedError as error:
        reading.damaged(f"after line {first_line - 1}: {error}")


def _first_layout(block: bytes, reading: Reading) -> Layout:
    line, _, _ = block.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")
    layout = layout_of(line)
    if layout is None:
        raise InputError(f"{reading.path} does not start with YFCC100M's 23 or 25 columns")
    return layout


def _blocks_of_lines(reading: Reading) -> Iterator[bytes]:
    """The file in blocks of about `BYTES_AT_ONCE` that end where a line does."""
    buffer = bytearray()
    try:
        for chunk in read_chunks(reading.path, reading.progress):
            buffer += chunk
            end = buffer.rfind(b"\n") + 1
            if len(buffer) - end > MAX_LINE_LENGTH:
                raise InputError(f"{reading.path} has a line of over {MAX_LINE_LENGTH:,} bytes")
            if end >= BYTES_AT_ONCE:
                yield bytes(memoryview(buffer)[:end])
                del buffer[:end]
    except DamagedError:
        end = buffer.rfind(b"\n") + 1
        if end > 0:
            yield bytes(buffer[:end])
        raise
    if buffer:
        yield bytes(buffer)


def _parse(block: bytes, layout: Layout, first_line: int, reading: Reading) -> pa.Table:
    from pyarrow import csv

    names = [str(index) for index in range(layout.width)]
    wanted = [names[index] for index in layout]
    types = dict.fromkeys(wanted, pa.binary())
    try:
        table = csv.read_csv(
            pa.py_buffer(block),
            csv.ReadOptions(column_names=names, block_size=2 * MAX_LINE_LENGTH),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(include_columns=wanted, column_types=types),
        )
    except pa.ArrowInvalid:  # Arrow does not say which line is bad
        return _parse_line_by_line(block, layout, first_line, reading)
    return table.rename_columns(Layout._fields)


def _parse_line_by_line(
    block: bytes, layout: Layout, first_line: int, reading: Reading
) -> pa.Table:
    width = layout.width
    rows = []
    for number, line in enumerate(block.split(b"\n"), first_line):
        cells = _cells(line)
        if len(cells) == width:
            rows.append([cells[index] for index in layout])
        elif line.strip():
            detail = f"{len(cells)} instead of {width}"
            reading.reject(f"line {number}", "the wrong number of cells", detail)
    return _table(rows)


def _cells(line: bytes) -> list[bytes]:
    return line.rstrip(b"\r").split(b"\t")


def _database_rows(reading: Reading) -> Iterator[pa.Table]:
    columns = ", ".join(f"coalesce(CAST({name} AS BLOB), x'')" for name in Layout._fields)
    address = f"{reading.path.resolve().as_uri()}?immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_LINE_LENGTH)
            cursor = database.execute(f"SELECT {columns} FROM yfcc100m_dataset")
            while rows := cursor.fetchmany(ROWS_AT_ONCE):
                yield _table(rows)
    except sqlite3.Error as error:
        raise InputError(f"{reading.path} is not a readable YFCC100M database: {error}") from None


def _table(rows: list[list[bytes]]) -> pa.Table:
    columns = {}
    for index, name in enumerate(Layout._fields):
        columns[name] = pa.array([row[index] for row in rows], pa.binary())
    return pa.table(columns)
