"""A class list as a table with a header."""

from pathlib import Path

from pipeline.classes.formats.rows import Row
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import Header, extra_cells_message, find_header, read_rows

COLUMNS = Columns(
    {
        "id": ("id", "class id", "wnid", "synset"),
        "name": ("name", "class name", "class", "names", "label", "category"),
        "synonyms": ("synonyms", "synonym"),
        "split": ("split",),
        "definition": ("definition", "description", "gloss"),
        "parent": ("parent", "parents", "hypernym", "superclass"),
        "wordnet": ("wordnet", "wordnet id", "wnid", "synset"),
    }
)
OTHER_NAMES = ("display name", "label name", "category name", "sign name", "common name")
OTHER_IDS = ("label id", "category id", "class index", "index", "idx", "mid")
# For tables with no usual column of names, where a column such as `label` holds the ids.
OTHER_COLUMNS = Columns(
    {
        **COLUMNS.names,
        "id": (*COLUMNS.names["id"], *OTHER_IDS, "label", "class", "category"),
        "name": OTHER_NAMES,
    }
)
OPEN_IMAGES_COLUMNS = Columns({**COLUMNS.names, "id": ("label name",), "name": ("display name",)})


def table_header(path: Path) -> Header | None:
    """Return the file's header, if it has one that names a known column."""
    header = find_header(path, COLUMNS)
    if header and COLUMNS.locate(header.cells):
        is_numbered_class = header.cells[0].isdecimal()  # as in "0,label"
        return None if is_numbered_class else header
    for columns in (OPEN_IMAGES_COLUMNS, OTHER_COLUMNS):
        header = find_header(path, columns)
        if header and "name" in columns.locate(header.cells):
            return header
    return None


def read_table(path: Path) -> list[Row]:
    """Read the rows under the header."""
    header = table_header(path)
    if not header:
        raise InputError(f"{path}, line 1: a table needs a header with a column 'name'")
    lines = []
    for line, cells in read_rows(path, header.separator, header.line):
        problem = extra_cells_message(header, cells)
        if problem:
            raise InputError(f"{path}, line {line}: {problem}")
        is_comment = cells[0].startswith("# ")
        repeats_header = cells[: len(header.cells)] == header.cells
        if not is_comment and not repeats_header:
            lines.append((line, cells + [""] * (len(header.cells) - len(cells))))
    columns = _columns_of(header, [cells for _, cells in lines])
    columns.check(header.cells, ["name", "id"], path)
    positions = columns.locate(header.cells)
    return [
        Row(f"line {line}", {field: cells[at] for field, at in positions.items()})
        for line, cells in lines
    ]


def _columns_of(header: Header, rows: list[list[str]]) -> Columns:
    usual = COLUMNS.locate(header.cells)
    if "name" in usual and not all(cells[usual["name"]].isdecimal() for cells in rows):
        return COLUMNS
    if {"id", "name"} <= OPEN_IMAGES_COLUMNS.locate(header.cells).keys():
        return OPEN_IMAGES_COLUMNS
    if "name" in OTHER_COLUMNS.locate(header.cells) and "wordnet" not in usual:
        return OTHER_COLUMNS
    return COLUMNS
