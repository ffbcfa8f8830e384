"""Every format of class list by its name, and telling a file's format from its content."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pipeline.classes.formats.documents import read_json, read_pbtxt, read_python, read_yaml
from pipeline.classes.formats.lines import (
    ID_THEN_NAME,
    NAME_THEN_ID,
    PET_LINE,
    SCENE_LINE,
    WORDNET_LINE,
    class_lines,
    read_id_name,
    read_name_id,
    read_oxford_pets,
    read_plain,
    read_scenes,
)
from pipeline.classes.formats.table import FLAG, KEY_FLAG, Row, read_table, table_header
from pipeline.files.text import read_start
from pipeline.files.workbooks import is_workbook

HEAD_BYTES = 1 << 16
MANY_LINES = 10  # so many names do not all start with different numbers
SUFFIXES = {
    ".json": "json",
    ".jsonl": "json",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".py": "python",
    ".pbtxt": "pbtxt",
}
COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
STARTS = {
    "python": re.compile(r"""[\[{(]\s*(-?\d+\s*:|u?')|\(\s*"|\w+\s*=\s*[\[{(]"""),
    "json": re.compile(r'[\[{]\s*["{\[\]}]'),
    "pbtxt": re.compile(r"item\s*:?\s*\{"),
    "yaml": re.compile(r"(.*\n)*?names *:\s*([\[{]|- |\d+ *:)"),
}
FOLDER_NAME = re.compile(r"(\d+\s+)?\d{3}\.[^\d\s].*")  # CUB's and Caltech-256's "001.ak47"
TWO_CELLS = re.compile(r"[^,;]+[,;][^,;\s][^,;]*")
TABLE_DOUBT = (
    "ambiguous: every line has two cells, which were read as two names of one class; give "
    f"{KEY_FLAG} COLUMN if the first line is a header, or {FLAG} plain if it is not"
)

LINE_READERS: dict[str, Callable[[Path], list[Row]]] = {
    "plain": read_plain,
    "id-name": read_id_name,
    "name-id": read_name_id,
    "scenes": read_scenes,
    "oxford-pets": read_oxford_pets,
    "pbtxt": read_pbtxt,
}
# These also take the user's choice among several lists or columns.
KEY_READERS: dict[str, Callable[[Path, str | None], list[Row]]] = {
    "table": read_table,
    "json": read_json,
    "yaml": read_yaml,
    "python": read_python,
}
FORMATS = (*LINE_READERS, *KEY_READERS)
# These leave the format to be guessed. The last two settle whether CamelCase is split.
AUTO = "auto"
CAMEL_CASE = "camel-case"
AS_WRITTEN = "as-written"
CHOICES = (AUTO, *FORMATS, CAMEL_CASE, AS_WRITTEN)


class Guess(NamedTuple):
    """A format's name, and a warning if the file could also be in another."""

    format: str
    doubt: str = ""


def document_format(path: Path) -> str | None:
    """Return the format of a file that is parsed as a whole, or None for a file of lines."""
    if is_workbook(path):
        return "table"
    if path.suffix.lower() in SUFFIXES:
        return SUFFIXES[path.suffix.lower()]
    head = read_start(path, HEAD_BYTES).decode("utf-8-sig", errors="replace")
    head = COMMENT.sub("", head).lstrip()
    return next((name for name, start in STARTS.items() if start.match(head)), None)


def guess_format(path: Path, key: str | None) -> Guess:
    """Choose the format that most lines have. Its reader refuses those that differ."""
    document = document_format(path)
    if document:
        return Guess(document)
    if table_header(path, key):
        return Guess("table")
    lines = list(class_lines(path).values())
    for name, pattern in (
        ("plain", WORDNET_LINE),
        ("plain", FOLDER_NAME),
        ("scenes", SCENE_LINE),
        ("oxford-pets", PET_LINE),
    ):
        if _matches_of_most(pattern, lines):
            return Guess(name)

    leading = _matches_of_most(ID_THEN_NAME, lines)
    trailing = _matches_of_most(NAME_THEN_ID, lines)
    if leading and (_count_up(leading) or _are_set_apart(leading)):
        return Guess("id-name")
    has_trailing_codes = not any(match["id"].isdecimal() for match in trailing)
    if trailing and (has_trailing_codes or _count_up(trailing)):
        return Guess("name-id")
    if _all_differ(leading, lines) and all(match["id"].isdecimal() for match in leading):
        return Guess("id-name") if len(lines) >= MANY_LINES else _doubt("starts", "id-name")
    if _all_differ(trailing, lines):
        return _doubt("ends", "name-id")
    if len(lines) > 1 and all(TWO_CELLS.fullmatch(line) for line in lines):
        return Guess("plain", TABLE_DOUBT)
    return Guess("plain")


def _matches_of_most(pattern: re.Pattern[str], lines: list[str]) -> list[re.Match[str]]:
    """The lines' matches if over half of the lines match, and otherwise none."""
    found = [match for match in map(pattern.fullmatch, lines) if match]
    return found if _is_most(len(found), lines) else []


def _count_up(found: list[re.Match[str]]) -> bool:
    """Whether the numbers start at 0 or 1 with few gaps, and the names differ without them."""
    prefixes = {match["id"].rstrip("0123456789").lstrip("-") for match in found}
    if len(prefixes) > 1 or len(found) < 2:
        return False
    numbers = {int(re.sub(r"\D", "", match["id"]) or 0) for match in found}
    names = {match["name"] for match in found}
    is_dense = min(numbers) <= 1 and max(numbers) <= 2 * len(numbers)
    return is_dense and _is_most(len(numbers), found) and _is_most(len(names), found)


def _are_set_apart(found: list[re.Match[str]]) -> bool:
    """Whether most ids are written as no name starts: "5,otter", "05 otter", "/m/0cn6p otter"."""
    count = 0
    for match in found:
        class_id, separator = match["id"], match["separator"]
        is_one_number = len(separator) == 1 and match["name"][0].isdigit()  # as in "10,000 lakes"
        is_mark = separator == " - " or separator.strip(" ") not in ("", "-", "_")
        has_mark = is_mark and not is_one_number
        starts_with_zero = class_id.startswith("0") and not is_one_number
        if "/" in class_id or (class_id.isdecimal() and (has_mark or starts_with_zero)):
            count += 1
    return _is_most(count, found)


def _all_differ(found: list[re.Match[str]], lines: list[str]) -> bool:
    return bool(found) and len({match["id"] for match in found}) == len(lines)


def _is_most(count: int, items: Sequence[object]) -> bool:
    return 2 * count > len(items)


def _doubt(verb: str, other: str) -> Guess:
    return Guess(
        "plain",
        f"ambiguous: every line {verb} with a number, which was kept as part of the name; "
        f"give {FLAG} {other} if it is an id, or {FLAG} plain if it is not",
    )
