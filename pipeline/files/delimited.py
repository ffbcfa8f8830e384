"""CSV and TSV files as people save them: any usual separator, with blank rows and titles."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.text import MAX_LINE_LENGTH, read_lines

SEPARATORS = "\t,;|"
HEADER_WITHIN_LINES = 30


@dataclass(frozen=True)
class Header:
    cells: list[str]
    separator: str
    line: int


def find_header(path: Path, columns: Columns) -> Header | None:
    """The early line that names most columns; the first line if none does; None if empty.

    Below the first line one name is not enough, since a value can be spelled like a column.
    """
    csv.field_size_limit(MAX_LINE_LENGTH)
    filled = ((n, line) for n, line in enumerate(read_lines(path), 1) if line.strip(",;| \t\r\n"))
    candidates = [
        Header(
            _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True))),
            separator,
            number,
        )
        for number, line in islice(filled, HEADER_WITHIN_LINES)
        for separator in SEPARATORS
    ]

    def merit(header: Header) -> tuple[int, int, int]:
        named, is_first = len(columns.locate(header.cells)), header.line == candidates[0].line
        return named if named > 1 or is_first else 0, -header.line, len(header.cells)

    return max(candidates, key=merit, default=None)


def read_rows(path: Path, separator: str, after_line: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the number of its first line."""
    try:
        # Tab-separated files are often written without quoting; then a quote is only a character.
        quoted = separator != "\t" or all(True for _ in _parse(path, separator, after_line, True))
    except InputError:
        quoted = False
    return _parse(path, separator, after_line, quoted)


def _parse(
    path: Path, separator: str, after_line: int, quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        islice(read_lines(path), after_line, None),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = after_line + 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = after_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quoted cell is not closed properly ({error}); "
            "put quotes around the whole cell, and double those within it"
        ) from None


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def overflow(header: Header, cells: list[str]) -> str | None:
    """What is wrong with a row that runs past its header."""
    if not any(cells[len(header.cells) :]):
        return None
    return (
        f"{len(cells)} cells under a header of {len(header.cells)}; "
        f"put quotes around cells that hold {header.separator!r}"
    )
