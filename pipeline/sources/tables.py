"""Readers of tables of photos. Each yields rows of raw values, by field."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import InputError
from pipeline.sources.columns import Columns
from pipeline.sources.delimited import find_header, overflow, read_rows
from pipeline.sources.text import read_lines

TEXT_FIELDS = ("title", "tags")
MAX_KEYS_REMEMBERED = 1000


@dataclass(frozen=True)
class Row:
    number: int  # the line, or for Parquet the row
    values: dict[str, Any]
    is_short: bool = False


@dataclass(frozen=True)
class BadRow:
    number: int
    reason: str  # the same words for every row with this fault
    detail: str = ""


Rows = Iterator[Row | BadRow]


def read_delimited(path: Path, columns: Columns) -> Rows:
    header = find_header(path, columns)
    if header is None:
        return
    columns.check(header.cells, TEXT_FIELDS, path)
    positions = columns.locate(header.cells)
    for line, cells in read_rows(path, header.separator, header.line):
        if problem := overflow(header, cells):
            yield BadRow(line, "too many cells", problem)
        elif cells[: len(header.cells)] != header.cells:  # files joined end to end repeat it
            yield Row(line, _pick(positions, cells), len(cells) < len(header.cells))


def read_json_lines(path: Path, columns: Columns) -> Rows:
    locate = lru_cache(MAX_KEYS_REMEMBERED)(columns.locate)
    keys: dict[str, Any] = {}
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        try:
            content = json.loads(line)
        except (ValueError, RecursionError):
            content = None
        if isinstance(content, dict):
            if len(keys) < MAX_KEYS_REMEMBERED:
                keys |= content
            yield Row(number, _pick(locate(tuple(content)), list(content.values())))
        else:
            yield BadRow(number, "not a JSON object", "JSON Lines holds one whole object per line")
    if keys:
        columns.require(list(keys), TEXT_FIELDS, path)


def read_parquet(path: Path, columns: Columns) -> Rows:
    try:
        file = pq.ParquetFile(path)
        names = file.schema_arrow.names
        columns.check(names, TEXT_FIELDS, path)
        wanted = {field: names[position] for field, position in columns.locate(names).items()}
        batches = file.iter_batches(10_000, columns=list(set(wanted.values())))
        for number, row in enumerate((row for b in batches for row in b.to_pylist()), start=1):
            yield Row(number, {field: row[name] for field, name in wanted.items()})
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None


def _pick(positions: dict[str, int], cells: Sequence[Any]) -> dict[str, Any]:
    return {field: cells[at] for field, at in positions.items() if at < len(cells)}
