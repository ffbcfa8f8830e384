"""Readers of tables of photos."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.corpus.schema import Record, to_tables
from pipeline.errors import InputError
from pipeline.files.delimited import extra_cells_message, find_header, read_rows
from pipeline.sources.base import Reading
from pipeline.sources.fields import TEXT_FIELDS, locate_fields
from pipeline.sources.records import BadValueError, to_records
from pipeline.sources.tag_rows import Rows, prepare_tag_rows

PARQUET_ROWS_AT_ONCE = 256  # a small file can unpack into very long rows
NUMBER_THEN_CAPTION = re.compile(r"(\d+)  +(.+)")


def rows_to_tables(rows: Rows, reading: Reading) -> Iterator[pa.Table]:
    """Turn raw rows into tables of records, rejecting rows whose values are not text."""
    return to_tables(_row_records(prepare_tag_rows(rows, reading), reading))


def values_by_field(positions: dict[str, int], cells: Sequence[Any]) -> dict[str, Any]:
    """Pick each field's cell from a row. A short row lacks its last fields."""
    return {field: cells[index] for field, index in positions.items() if index < len(cells)}


def read_delimited(reading: Reading) -> Iterator[pa.Table]:
    """Read a CSV or TSV table."""
    return rows_to_tables(_delimited_rows(reading), reading)


def read_parquet(reading: Reading) -> Iterator[pa.Table]:
    """Read a Parquet table."""
    return rows_to_tables(_parquet_rows(reading), reading)


def _row_records(rows: Rows, reading: Reading) -> Iterator[Record]:
    for number, (place, values) in enumerate(rows, start=1):
        try:
            yield from to_records(values, default_id=f"{reading.id_prefix}-{number}")
        except BadValueError as error:
            reading.reject(place, "a value is not text", str(error))


def _delimited_rows(reading: Reading) -> Rows:
    header = find_header(reading.path, reading.columns)
    if header is None:
        return
    reading.columns.check(header.cells, TEXT_FIELDS, reading.path)
    reading.require_owners(header.cells)
    positions = locate_fields(reading.columns, header.cells)
    width = len(header.cells)
    first_short_line = None
    for line, cells in read_rows(reading.path, header.separator, header.line):
        problem = extra_cells_message(header, cells)
        if problem:
            reading.reject(f"line {line}", "too many cells", problem)
            continue
        if cells[:width] == header.cells:  # files joined end to end repeat the header
            continue
        if len(cells) == width - 1 and header.cells[-2] == "comment_number":
            cells = _with_caption_apart(cells)
        if len(cells) < width and first_short_line is None:
            first_short_line = line
        yield f"line {line}", values_by_field(positions, cells)
    if first_short_line is not None:
        detail = f"from line {first_short_line}"
        reading.notice("tables whose missing cells were read as empty", detail)


def _with_caption_apart(cells: list[str]) -> list[str]:
    """Flickr30k's table has a row that lacks the separator between a number and its caption."""
    joined = NUMBER_THEN_CAPTION.fullmatch(cells[-1])
    return [*cells[:-1], *joined.groups()] if joined else cells


def _parquet_rows(reading: Reading) -> Rows:
    try:
        file = pq.ParquetFile(reading.path)
        names = file.schema_arrow.names
        reading.columns.check(names, TEXT_FIELDS, reading.path)
        reading.require_owners(names)
        positions = locate_fields(reading.columns, names)
        if "file" in positions and not _is_name(file.schema_arrow.types[positions["file"]]):
            del positions["file"]  # it holds the pictures themselves
        column_of = {field: names[index] for field, index in positions.items()}
        number = 0
        for batch in file.iter_batches(PARQUET_ROWS_AT_ONCE, columns=list(set(column_of.values()))):
            for row in batch.to_pylist():
                number += 1
                yield f"row {number}", {field: row[name] for field, name in column_of.items()}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{reading.path} is not a readable Parquet file: {error}") from None


def _is_name(column_type: pa.DataType) -> bool:
    return not pa.types.is_nested(column_type) and "binary" not in str(column_type)
