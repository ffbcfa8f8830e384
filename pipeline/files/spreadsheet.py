"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable

FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """The rows as CSV. Text that would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow([_escape_formula(cell) for cell in row])
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_MARKS)
    return f"'{cell}" if is_formula else cell
