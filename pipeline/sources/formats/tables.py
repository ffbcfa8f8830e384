"""Readers of tables of photos, and of plain captions."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.corpus.schema import Record, to_tables
from pipeline.errors import InputError
from pipeline.files.delimited import extra_cells_message, find_header, read_rows
from pipeline.files.text import read_lines
from pipeline.sources.base import Reading
from pipeline.sources.records import BadValueError, to_record

# The headers under which each field of a record is looked for.
USUAL_COLUMNS = {
    "id": ("id", "photo id", "image id", "flickr id"),
    "owner": (
        "owner",
        "owner id",
        "user id",
        "uid",
        "nsid",
        "owner nsid",
        "user nsid",
        "user",
        "username",
        "owner name",
        "author",
        "photographer",
        "uploader",
        "creator",
    ),
    "title": ("title", "photo title", "image title", "caption", "alt text", "alt", "text"),
    "tags": ("tags", "user tags", "photo tags", "image tags", "tag", "keywords", "hashtags"),
    "query": ("query", "search term"),
    "source": ("source",),
}
TEXT_FIELDS = ("title", "tags")
PARQUET_ROWS_AT_ONCE = 256  # a small file can unpack into very long rows

Rows = Iterator[tuple[str, dict[str, Any]]]  # where a row is, and its raw values by field


def rows_to_tables(rows: Rows, reading: Reading) -> Iterator[pa.Table]:
    """Turn raw rows into tables of records, rejecting rows whose values are not text."""
    return to_tables(_row_records(rows, reading))


def values_by_field(positions: dict[str, int], cells: Sequence[Any]) -> dict[str, Any]:
    """Pick each field's cell from a row. A short row lacks its last fields."""
    return {field: cells[index] for field, index in positions.items() if index < len(cells)}


def read_delimited(reading: Reading) -> Iterator[pa.Table]:
    """Read a CSV or TSV table with one photo per row."""
    return rows_to_tables(_delimited_rows(reading), reading)


def read_parquet(reading: Reading) -> Iterator[pa.Table]:
    """Read a Parquet table with one photo per row."""
    return rows_to_tables(_parquet_rows(reading), reading)


def read_captions(reading: Reading) -> Iterator[pa.Table]:
    """Read a text file with one caption per line."""
    return to_tables(_caption_records(reading))


def _row_records(rows: Rows, reading: Reading) -> Iterator[Record]:
    for number, (place, values) in enumerate(rows, start=1):
        try:
            yield to_record(values, default_id=f"{reading.id_prefix}-{number}")
        except BadValueError as error:
            reading.reject(place, "a value is not text", str(error))


def _caption_records(reading: Reading) -> Iterator[Record]:
    for number, line in enumerate(read_lines(reading.path), start=1):
        caption = line.strip()
        if caption:
            yield Record(
                id=f"{reading.id_prefix}-{number}",
                owner=None,
                title=caption,
                tags=[],
                query=None,
                source="captions",
            )


def _delimited_rows(reading: Reading) -> Rows:
    header = find_header(reading.path, reading.columns)
    if header is None:
        return
    reading.columns.check(header.cells, TEXT_FIELDS, reading.path)
    positions = reading.columns.locate(header.cells)
    width = len(header.cells)
    first_short_line = None
    for line, cells in read_rows(reading.path, header.separator, header.line):
        problem = extra_cells_message(header, cells)
        if problem:
            reading.reject(f"line {line}", "too many cells", problem)
            continue
        if cells[:width] == header.cells:  # files joined end to end repeat the header
            continue
        if len(cells) < width and first_short_line is None:
            first_short_line = line
        yield f"line {line}", values_by_field(positions, cells)
    if first_short_line is not None:
        detail = f"from line {first_short_line}"
        reading.notice("tables whose missing cells were read as empty", detail)


def _parquet_rows(reading: Reading) -> Rows:
    try:
        file = pq.ParquetFile(reading.path)
        names = file.schema_arrow.names
        reading.columns.check(names, TEXT_FIELDS, reading.path)
        positions = reading.columns.locate(names)
        column_of = {field: names[index] for field, index in positions.items()}
        number = 0
        for batch in file.iter_batches(PARQUET_ROWS_AT_ONCE, columns=list(set(column_of.values()))):
            for row in batch.to_pylist():
                number += 1
                yield f"row {number}", {field: row[name] for field, name in column_of.items()}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{reading.path} is not a readable Parquet file: {error}") from None
