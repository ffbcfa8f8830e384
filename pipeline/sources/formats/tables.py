"""Readers of tables of photos."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.corpus.schema import Record, to_tables
from pipeline.errors import InputError
from pipeline.files.delimited import extra_cells_message, find_header, read_rows
from pipeline.sources.base import ROWS_SAMPLED, TEXT_FIELDS, Reading, Rows
from pipeline.sources.field_values import prepare_tag_rows, values_by_field
from pipeline.sources.form_encoding import decode_rows
from pipeline.sources.records import BadValueError, to_records

PARQUET_ROWS_AT_ONCE = 256  # a small file can unpack into very long rows
NUMBER_THEN_CAPTION = re.compile(r"(\d+)  +(.+)")


def rows_to_tables(rows: Rows, reading: Reading) -> Iterator[pa.Table]:
    """Turn rows by column into tables of records, rejecting rows whose values are not text."""
    values = prepare_tag_rows(values_by_field(rows, reading), reading)
    return to_tables(_row_records(decode_rows(values, reading), reading))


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
        yield f"line {line}", dict(zip(header.cells, cells + [""] * width, strict=False))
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
        types = dict(zip(names, map(str, file.schema_arrow.types), strict=True))
        fitting = reading.columns.candidates(names)
        wanted = {names[at] for positions in fitting.values() for at in positions}
        # A column such as `image` may hold the pictures themselves.
        wanted -= {names[at] for at in fitting.get("file", []) if "binary" in types[names[at]]}
        texts = {name for name in names if "string" in types[name] and "binary" not in types[name]}
        # Other text is read only in the first rows, to name the columns that are not used.
        first_rows = islice(_columns_of(file, wanted | texts), ROWS_SAMPLED)
        rows = chain(first_rows, islice(_columns_of(file, wanted), ROWS_SAMPLED, None))
        for number, row in enumerate(rows, start=1):
            yield f"row {number}", row
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{reading.path} is not a readable Parquet file: {error}") from None


def _columns_of(file: pq.ParquetFile, wanted: set[str]) -> Iterator[dict[str, object]]:
    columns = [name for name in file.schema_arrow.names if name in wanted]
    for batch in file.iter_batches(PARQUET_ROWS_AT_ONCE, columns=columns):
        yield from batch.to_pylist()
