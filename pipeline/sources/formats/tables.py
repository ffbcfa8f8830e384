"""Readers of tables of photos, and of plain captions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.corpus.schema import Record, to_tables
from pipeline.errors import InputError
from pipeline.files.delimited import find_header, overflow, read_rows
from pipeline.files.text import read_lines
from pipeline.sources.base import Reading
from pipeline.sources.formats.records import BadValueError, to_record

USUAL_COLUMNS = {
    "id": ("id", "photo id", "image id", "flickr id"),
    "owner": (
        *("owner", "owner id", "user id", "uid", "nsid", "owner nsid", "user nsid"),
        *("user", "username", "owner name", "author", "photographer", "uploader", "creator"),
    ),
    "title": ("title", "photo title", "image title", "caption", "alt text", "alt", "text"),
    "tags": ("tags", "user tags", "photo tags", "image tags", "tag", "keywords", "hashtags"),
    "query": ("query", "search term"),
    "source": ("source",),
}
TEXT_FIELDS = ("title", "tags")
PARQUET_ROWS_AT_ONCE = 256  # a small file can unpack into very long rows

Rows = Iterator[tuple[str, dict[str, Any]]]  # where a row is, and its raw values by field


def tables_of(rows: Iterable[tuple[str, dict[str, Any]]], reading: Reading) -> Iterator[pa.Table]:
    def records() -> Iterator[Record]:
        for number, (place, values) in enumerate(rows, start=1):
            try:
                yield to_record(values, f"{reading.id_prefix}-{number}")
            except BadValueError as error:
                reading.reject(place, "a value is not text", str(error))

    return to_tables(records())


def pick(positions: dict[str, int], cells: Sequence[Any]) -> dict[str, Any]:
    return {field: cells[at] for field, at in positions.items() if at < len(cells)}


def read_delimited(reading: Reading) -> Iterator[pa.Table]:
    return tables_of(_delimited_rows(reading), reading)


def read_parquet(reading: Reading) -> Iterator[pa.Table]:
    return tables_of(_parquet_rows(reading), reading)


def read_captions(reading: Reading) -> Iterator[pa.Table]:
    lines = enumerate(map(str.strip, read_lines(reading.path)), start=1)
    return to_tables(
        Record(f"{reading.id_prefix}-{number}", None, line, [], None, "captions")
        for number, line in lines
        if line
    )


def _delimited_rows(reading: Reading) -> Rows:
    path, columns = reading.path, reading.columns
    header = find_header(path, columns)
    if header is None:
        return
    columns.check(header.cells, TEXT_FIELDS, path)
    positions, first_short = columns.locate(header.cells), 0
    for line, cells in read_rows(path, header.separator, header.line):
        if problem := overflow(header, cells):
            reading.reject(f"line {line}", "too many cells", problem)
        elif cells[: len(header.cells)] != header.cells:  # files joined end to end repeat it
            if len(cells) < len(header.cells):
                first_short = first_short or line
            yield f"line {line}", pick(positions, cells)
    if first_short:
        reading.notice("tables whose missing cells were read as empty", f"from line {first_short}")


def _parquet_rows(reading: Reading) -> Rows:
    path, columns = reading.path, reading.columns
    try:
        file = pq.ParquetFile(path)
        names = file.schema_arrow.names
        columns.check(names, TEXT_FIELDS, path)
        wanted = {field: names[position] for field, position in columns.locate(names).items()}
        batches = file.iter_batches(PARQUET_ROWS_AT_ONCE, columns=list(set(wanted.values())))
        for number, row in enumerate((row for b in batches for row in b.to_pylist()), start=1):
            yield f"row {number}", {field: row[name] for field, name in wanted.items()}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
