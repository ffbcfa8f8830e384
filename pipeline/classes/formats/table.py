"""A class list as a table with a header, and the columns of any table or list of objects."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pipeline.classes import imagenet
from pipeline.files.columns import Columns
from pipeline.files.delimited import Header, any_header, find_header, rows_under

FLAG = "`class_format`"
KEY_FLAG = "`class_key`"

# A line that holds one of these is a header, and not a class.
HEADINGS = (
    *("name", "class name", "class", "names", "label", "category", "classes", "labels"),
    *("display name", "label name", "category name", "common name", "categories", "species"),
)
COLUMNS = Columns(
    {
        "id": ("id", "wnid", "synset"),
        "name": (*HEADINGS, "title", "tag", "keyword", "concept", "* name", "* label"),
        "synonyms": ("synonyms", "synonym", "common name", "scientific name"),
        "split": ("split",),
        "definition": ("definition", "description", "gloss", "def"),
        "parent": ("parent", "parents", "hypernym", "superclass", "parent name"),
        "wordnet": ("wordnet", "wordnet id", "wnid", "synset"),
        # Without an id, one of these is taken if it tells the classes apart.
        "number": (
            *("label id", "category id", "index", "idx", "mid", "key", "code", "number", "no"),
            *("* id", "* idx", "* index", "* code"),
        ),
    },
    advice=f"; name it with {KEY_FLAG} NAME, or give {FLAG} plain if each line is a class",
    groups=("class",),
)
ABOUT_SOMETHING_ELSE = re.compile(r"(?i)parent|group|super|family|image(?!net)|img|photo|file|user")
CODE = re.compile(r"-?\d+|n\d{8}|/[a-z]/\w+|")


class Row(NamedTuple):
    """One class as its file gives it."""

    place: str  # where messages point to, such as "line 3"
    fields: dict[str, str]  # by the names of a table's columns, such as "id" and "name"


def table_header(path: Path, key: str | None = None) -> Header | None:
    """Return the file's header, if it has one. `key` is the user's name for the names' column."""
    columns = _columns(key)
    header = find_header(path, columns)
    if header is None or header.cells[0].isdecimal():  # as in "0,label"
        return None
    found = columns.locate(header.cells)
    # A first line such as "title, heading" names a class, so such a word alone is not enough.
    is_sure = found.keys() - {"name", "number"} or len(set(found.values())) > 1
    headings = Columns({"name": (*HEADINGS, "* name", *COLUMNS.names["id"])}, columns.chosen)
    has_heading = headings.locate(header.cells)
    return header if has_heading or (is_sure and len(header.cells) > 1) else any_header(path)


def read_table(path: Path, key: str | None) -> list[Row]:
    """Read the rows under the header."""
    header = table_header(path, key) or find_header(path, COLUMNS)
    if not header:
        return []
    lines = {}
    for line, cells in rows_under(header, path):
        if not cells[0].startswith("# ") and cells != header.cells:
            lines[f"line {line}"] = cells
    positions = locate_fields(header.cells, list(lines.values()), key)
    ids = [cells[positions["id"]] for cells in lines.values() if "id" in positions]
    needed = ["name", "id"] if any(map(imagenet.stated_sense, ids)) else ["name"]
    _columns(key).check(header.cells, needed, f"{path}, line {header.line}: the table")
    return [
        Row(place, {field: cells[at] for field, at in positions.items()})
        for place, cells in lines.items()
    ]


def locate_fields(header: Sequence[str], rows: list[list[str]], key: str | None) -> dict[str, int]:
    """The position of each field. Among several columns, the cells decide."""
    found = _columns(key).candidates(header)
    cells = {at: [row[at] for row in rows] for fitting in found.values() for at in fitting}
    positions = {}
    for field, fitting in found.items():
        positions[field] = next((at for at in fitting if any(cells[at])), fitting[0])
    positions.pop("number", None)

    own = [at for at in cells if not ABOUT_SOMETHING_ELSE.search(header[at])]
    names = [at for at in found.get("name", []) if at in own and _are_names(cells[at])]
    if names:
        positions["name"] = names[0]
    if positions.get("synonyms") == positions.get("name"):
        positions.pop("synonyms", None)
    if names and "id" not in positions:
        # As in `label,label_name`, a column of names may hold codes instead.
        codes = [at for at in found["name"] if all(map(CODE.fullmatch, cells[at]))]
        for at in found.get("number", []) + codes:
            if at in own and all(cells[at]) and len(set(cells[at])) == len(rows):
                return positions | {"id": at}
    return positions


def _columns(key: str | None) -> Columns:
    return replace(COLUMNS, chosen={"name": key}) if key else COLUMNS


def _are_names(cells: list[str]) -> bool:
    """Whether a column holds words, and not a few groups or the labels of many pictures."""
    return not all(map(CODE.fullmatch, cells)) and 2 * len(set(cells)) > len(cells)
