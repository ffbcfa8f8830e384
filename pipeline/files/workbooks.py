"""Excel and OpenDocument workbooks. A sheet is read as the TSV that it would be saved as."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.errors import InputError
from pipeline.files.archives import first_bytes
from pipeline.files.columns import listed
from pipeline.files.text import BINARY_KINDS

MAX_BYTES = 100 << 20  # a sheet is held in memory


def is_workbook(path: Path) -> bool:
    """Whether a file starts as a workbook does. Any zip archive does too."""
    pattern = BINARY_KINDS["a zip archive or a workbook"]
    return path.is_file() and bool(re.match(pattern, first_bytes(path)))


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet that is not empty, by its name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is a zip archive or a workbook of over 100 MiB; give CSV files")
    sheets = {}
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        for about in workbook.sheets_metadata:
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
            if sheet.height and about.visible == SheetVisibleEnum.Visible:
                sheets[about.name] = [list(map(_text, row)) for row in sheet.iter_rows()]
    except CalamineError as error:
        raise InputError(
            f"{path} is a zip archive or a document, and no readable workbook ({error}); "
            "unpack it, or export its table as CSV"
        ) from None
    return sheets


@contextmanager
def sheet_as_tsv(
    path: Path, sheets: dict[str, list[list[str]]], name: str | None, flag: str
) -> Iterator[Path]:
    """A file with the named sheet, or the only one. Errors in the block name the workbook."""
    if len(sheets) > 1 and name not in sheets:
        raise InputError(f"{path} has the sheets {listed(list(sheets))}; pick one with {flag} NAME")
    with TemporaryDirectory(prefix="tagvec-") as folder:
        copy = Path(folder, path.name)
        with copy.open("w", encoding="utf-8", newline="") as file:
            rows = sheets.get(name or "") or next(iter(sheets.values()), [])
            csv.writer(file, delimiter="\t").writerows(rows)
        try:
            yield copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
