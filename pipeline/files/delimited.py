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
    """A table's header row: its column names, its separator and its line number."""

    cells: list[str]
    separator: str
    line: int


def find_header(path: Path, columns: Columns) -> Header | None:
    """The early line that names most columns; the first line if none does; None if empty.

    Below the first line one name is not enough, since a value can be spelled like a column.
    """
    csv.field_size_limit(MAX_LINE_LENGTH)
    candidates = []
    for number, line in islice(_filled_lines(path), HEADER_WITHIN_LINES):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            candidates.append(Header(_trimmed(cells), separator, number))

    def score(header: Header) -> tuple[int, int, int]:
        """More known columns are better, then an earlier line, then more cells."""
        known_columns = len(columns.locate(header.cells))
        if known_columns == 1 and header.line != candidates[0].line:
            known_columns = 0
        return known_columns, -header.line, len(header.cells)

    return max(candidates, key=score, default=None)


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that holds more than separators and spaces, with its number."""
    for number, line in enumerate(read_lines(path), start=1):
        if line.strip(SEPARATORS + " \r\n"):
            yield number, line


def read_rows(path: Path, separator: str, after_line: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the number of its first line."""
    # Files with tabs or bars are often written without quoting; then a quote is only a character.
    quoted = separator not in "\t|" or _parses_with_quotes(path, separator, after_line)
    return _parse(path, separator, after_line, quoted)


def _parses_with_quotes(path: Path, separator: str, after_line: int) -> bool:
    try:
        for _ in _parse(path, separator, after_line, quoted=True):
            pass
    except InputError:
        return False
    return True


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
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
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


def extra_cells_message(header: Header, cells: list[str]) -> str | None:
    """The message for a row with more cells than its header, or None if the row fits."""
    if not any(cells[len(header.cells) :]):
        return None
    return (
        f"{len(cells)} cells under a header of {len(header.cells)}; "
        f"put quotes around cells that hold {header.separator!r}"
    )
