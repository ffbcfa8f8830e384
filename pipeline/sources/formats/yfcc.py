"""YFCC100M: tab-separated in 23 or 25 columns, or a SQLite database. Its text is form-encoded."""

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

SQLITE_MAGIC = b"SQLite format 3\0"
BYTES_AT_ONCE = 8 << 20
ROWS_AT_ONCE = 10_000
HEX_DIGITS = np.array([b"0123456789abcdef".find(bytes([n]).lower()) for n in range(256)], np.int16)


class Layout(NamedTuple):
    """Where the columns that matter are, under their names in the database."""

    photoid: int
    uid: int
    title: int
    usertags: int
    marker: int


LAYOUTS = {23: Layout(0, 1, 6, 8, 22), 25: Layout(1, 3, 8, 10, 24)}


def layout_of(line: bytes) -> Layout | None:
    cells = line.rstrip(b"\r").split(b"\t")
    layout = LAYOUTS.get(len(cells))
    if layout and (cells[layout.photoid].isdigit() or cells[layout.usertags] == b"usertags"):
        return layout if cells[layout.marker] in (b"0", b"1", b"marker") else None
    return None


def read_yfcc(reading: Reading) -> Iterator[pa.Table]:
    """Each block is read on a second thread, while the caller stores the one before."""
    tables = _tables(reading)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = reader.submit(next, tables, None)
            yield table


def _tables(reading: Reading) -> Iterator[pa.Table]:
    import pyarrow.compute as pc

    is_database = first_bytes(reading.path).startswith(SQLITE_MAGIC)
    for rows in _database_rows(reading) if is_database else _text_rows(reading):
        markers = rows["marker"]
        reading.drop("videos", pc.sum(pc.equal(markers, b"1"), min_count=0).as_py())
        yield _records(rows.filter(pc.invert(pc.is_in(markers, pa.array([b"1", b"marker"])))))


def unquote_plus(texts: pa.BinaryArray) -> pa.StringArray:
    """As urllib's function of that name, on all the bytes of a column at once."""
    if not len(texts):
        return texts.cast(pa.string())
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]].copy()
    offsets = offsets - offsets[0]
    data -= (data == ord("+")).view(np.uint8) * np.uint8(ord("+") - ord(" "))

    escapes = np.flatnonzero(data == ord("%"))
    following = np.searchsorted(offsets, escapes, "right")  # the number of the next text
    high, low = (HEX_DIGITS[data.take(escapes + n, mode="clip")] for n in (1, 2))
    valid = (high >= 0) & (low >= 0) & (escapes + 2 < offsets[following])
    escapes = escapes[valid]
    data[escapes] = (16 * high + low)[valid]
    kept = np.ones(len(data), bool)
    kept[escapes + 1] = kept[escapes + 2] = False
    offsets -= 2 * np.bincount(following[valid], minlength=len(offsets)).cumsum(dtype=np.int32)

    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data[kept])]
    return _as_text(pa.Array.from_buffers(pa.binary(), len(texts), buffers))


def _as_text(texts: pa.BinaryArray) -> pa.StringArray:
    try:
        return texts.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array([text.decode(errors="replace") for text in texts.to_pylist()], pa.string())


def _records(rows: pa.Table) -> pa.Table:
    import pyarrow.compute as pc

    def or_null(texts: pa.Array) -> pa.Array:
        return pc.if_else(pc.equal(texts, ""), None, texts)

    ids, owners, titles, cells = (column.combine_chunks() for column in rows.columns[:4])
    split = pc.split_pattern(cells, b",")  # before decoding, since a tag may hold an encoded comma
    tags = split.flatten()
    filled = pc.binary_length(tags).to_numpy() > 0
    starts = np.concatenate([[0], np.cumsum(filled)])[split.offsets.to_numpy()]
    columns = [
        _as_text(ids),
        or_null(_as_text(owners)),
        or_null(unquote_plus(titles)),
        pa.ListArray.from_arrays(starts.astype(np.int32), unquote_plus(tags.filter(filled))),
        pa.nulls(len(rows), pa.string()),
        pa.repeat("yfcc100m", len(rows)),
    ]
    return pa.table(columns, schema=SCHEMA)


def _text_rows(reading: Reading) -> Iterator[pa.Table]:
    layout, first_line = None, 1
    try:
        for block in _whole_lines(reading):
            lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            if block.isspace():
                first_line += lines
                continue
            layout = layout or layout_of(
                block.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0]
            )
            if not layout:
                raise InputError(f"{reading.path} does not start with YFCC100M's 23 or 25 columns")
            yield _parse(block, layout, first_line, reading)
            first_line += lines
    except DamagedError as error:
        reading.damaged(f"after line {first_line - 1}: {error}")


def _whole_lines(reading: Reading) -> Iterator[bytes]:
    waiting = bytearray()
    try:
        for chunk in read_chunks(reading.path, reading.progress):
            waiting += chunk
            end = waiting.rfind(b"\n") + 1
            if len(waiting) - end > MAX_LINE_LENGTH:
                raise InputError(f"{reading.path} has a line of over {MAX_LINE_LENGTH:,} bytes")
            if end >= BYTES_AT_ONCE:
                yield bytes(memoryview(waiting)[:end])
                del waiting[:end]
    except DamagedError:
        if end := waiting.rfind(b"\n") + 1:
            yield bytes(waiting[:end])
        raise
    if waiting:
        yield bytes(waiting)


def _parse(block: bytes, layout: Layout, first_line: int, reading: Reading) -> pa.Table:
    from pyarrow import csv

    width, wanted = layout.marker + 1, [str(position) for position in layout]
    try:
        return csv.read_csv(
            pa.py_buffer(block),
            csv.ReadOptions(
                column_names=list(map(str, range(width))), block_size=2 * MAX_LINE_LENGTH
            ),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.binary())
            ),
        ).rename_columns(Layout._fields)
    except pa.ArrowInvalid:  # Arrow does not say which line
        rows = []
        for number, line in enumerate(block.split(b"\n"), first_line):
            cells = line.rstrip(b"\r").split(b"\t")
            if len(cells) == width:
                rows.append([cells[position] for position in layout])
            elif line.strip():
                detail = f"{len(cells)} instead of {width}"
                reading.reject(f"line {number}", "the wrong number of cells", detail)
        return _table(rows)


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
    names = enumerate(Layout._fields)
    return pa.table({name: pa.array([row[at] for row in rows], pa.binary()) for at, name in names})
