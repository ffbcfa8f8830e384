"""CSV and TSV files: reading them as people save them, and writing them safely for spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path

from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.text import MAX_LINE_LENGTH, read_lines

SEPARATORS = "\t,;|"
HEADER_WITHIN_LINES = 30
NO_ROW = re.compile(r"(?:```\w*|sep=.)\s*")  # what a chat or Excel puts around a table
NUMBER = re.compile(r"[-+]?[\d.,]*\d%?")
FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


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
    candidates = []
    for number, line in islice(_filled_lines(path), HEADER_WITHIN_LINES):
        for separator in SEPARATORS:
            candidates.append(Header(_trimmed(_cells(line, separator)), separator, number))

    def score(header: Header) -> tuple[int, int, int, int]:
        """More known columns are better, then an earlier line, then more and shorter cells."""
        known_columns = len(set(columns.locate(header.cells).values()))
        if known_columns == 1 and header.line != candidates[0].line:
            known_columns = 0
        return known_columns, -header.line, len(header.cells), -len("".join(header.cells))

    return max(candidates, key=score, default=None)


def any_header(path: Path) -> Header | None:
    """The header of a file whose lines have as many cells each, whatever it calls its columns.

    Lines such as "otter, Lutra" are regular too, so something more has to speak for a table.
    """
    lines = dict(islice(_filled_lines(path), HEADER_WITHIN_LINES))
    for separator in SEPARATORS:
        rows = {number: _cells(line, separator) for number, line in lines.items()}
        start = next((number for number in rows if len(_trimmed(rows[number])) > 1), 0)
        table = [cells for number, cells in rows.items() if number >= start > 0]
        if len(table) < max(2, len(rows) / 2) or len(set(map(len, table))) > 1:
            continue
        names, *body = table
        columns = list(zip(*body, strict=True))
        if any(NUMBER.fullmatch(name) or name in columns[at] for at, name in enumerate(names)):
            continue
        has_numbers = any(all(map(NUMBER.fullmatch, column)) for column in columns)
        has_repeats = any(len(set(column)) < len(column) for column in columns[1:])
        is_exported = len(names) > 2 or {".csv", ".tsv"} & set(map(str.lower, path.suffixes))
        if has_numbers or (f"{separator} " not in lines[start] and (has_repeats or is_exported)):
            return Header(_trimmed(names), separator, start)
    return None


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that holds more than separators and spaces, with its number."""
    for number, line in enumerate(read_lines(path), start=1):
        if line.strip(SEPARATORS + " \r\n") and not NO_ROW.fullmatch(line):
            yield number, line


def _cells(line: str, separator: str) -> list[str]:
    csv.field_size_limit(MAX_LINE_LENGTH)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def read_rows(path: Path, separator: str, after_line: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the number of its first line."""
    csv.field_size_limit(MAX_LINE_LENGTH)
    lines: Iterator[str] = islice(read_lines(path), after_line, None)
    number = after_line + 1
    while True:
        lines, ahead = tee(lines)  # a quoted cell may go on in later lines
        line = next(lines, None)
        if line is None:
            return
        try:
            row, count = _quoted_row(ahead, separator) if '"' in line else ([], 1)
        except csv.Error as error:
            raise InputError(
                f"{path}, line {number}: a quoted cell is not closed properly ({error}); "
                "put quotes around the whole cell, and double those within it"
            ) from None
        cells = [cell.strip() for cell in row or line.split(separator)]
        if any(cells) and not NO_ROW.fullmatch(line):
            yield number, cells
        for _ in range(count - 1):
            next(lines)
        number += count


def rows_under(header: Header, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number, and one cell for each column. A row with more cells is refused."""
    width = len(header.cells)
    for line, cells in read_rows(path, header.separator, header.line):
        problem = extra_cells_message(header, cells)
        if problem:
            raise InputError(f"{path}, line {line}: {problem}")
        yield line, (cells + [""] * width)[:width]


def _quoted_row(lines: Iterator[str], separator: str) -> tuple[list[str], int]:
    """The first row's cells and its number of lines; no cells if its quotes are only text."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    if separator in ",;":
        return next(reader), reader.line_num
    # Files with tabs or bars are often written without quoting, so a quote may never be closed,
    # or may seem to be closed in a later row.
    with suppress(csv.Error):
        cells = next(reader)
        if not any(separator in cell and cell.splitlines() != [cell] for cell in cells):
            return cells, reader.line_num
    return [], 1


def _trimmed(cells: list[str]) -> list[str]:
    last = max((at for at, cell in enumerate(cells) if cell.strip()), default=-1)
    return [cell.strip() for cell in cells[: last + 1]]


def extra_cells_message(header: Header, cells: list[str]) -> str | None:
    """The message for a row with more cells than its header, or None if the row fits."""
    if not any(cells[len(header.cells) :]):
        return None
    return (
        f"{len(cells)} cells under a header of {len(header.cells)}; "
        f"put quotes around cells that hold {header.separator!r}"
    )


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """The rows as CSV. Text that would run as a formula gets an apostrophe in front."""
    return "".join(_line(row) for row in rows)


def _line(row: Iterable[object]) -> str:
    text = io.StringIO()
    # The writer quotes a cell only for the characters of its own line end, so that has both.
    csv.writer(text, lineterminator="\r\n").writerow([_escape_formula(cell) for cell in row])
    return text.getvalue().removesuffix("\r\n") + "\n"


def _escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_MARKS)
    return f"'{cell}" if is_formula else cell
