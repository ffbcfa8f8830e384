"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable

FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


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
