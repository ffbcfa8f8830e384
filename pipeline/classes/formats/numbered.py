"""Class lists whose lines hold an id and a name, in either order."""

import re
from pathlib import Path

from pipeline.classes.formats.lines import WORDNET_LINE, matches, refuse_columns
from pipeline.classes.formats.rows import Row
from pipeline.errors import InputError

# An id is a number, a code such as Charades' c001, Open Images' /m/01g317, or an address.
ID_THEN_NAME = re.compile(
    r"""["'\[(]?(?P<id>-?\d{1,18}|[A-Za-z]{1,3}\d{1,18}|/[A-Za-z]/\w++|\w+://\S++)["'\]]?
    (?P<separator>\ *+(?:[\t,;:|=)_-]|\.(?!\d))\s*+|\s++)(?P<name>.+)""",
    re.VERBOSE,
)
NAME_THEN_ID = re.compile(
    r"""(?P<name>.*[^\s,;:|=])(?P<separator>[\s,;:|=]++)
    "?(?P<id>\d{1,18}|n\d{8}|/[a-z]/\w++)"?""",
    re.VERBOSE,
)
PLUS_FOR_SPACE = re.compile(r"(?<=[a-z])\+(?=[a-z])", re.IGNORECASE)  # as in AwA's "sea+lion"


def read_id_name(path: Path) -> list[Row]:
    """Read lines such as "0 otter", "1: otter" or "/m/0cn6p,Otter"."""
    return _rows(path, matches(path, ID_THEN_NAME, "0 otter"))


def read_name_id(path: Path) -> list[Row]:
    """Read lines such as "otter 0" or "otter,0"."""
    return _rows(path, matches(path, NAME_THEN_ID, "otter 0"))


def _rows(path: Path, found: dict[int, re.Match[str]]) -> list[Row]:
    rows = []
    for line, match in found.items():
        fields = {"id": match["id"], "name": PLUS_FOR_SPACE.sub(" ", _unquoted(match["name"]))}
        synset = WORDNET_LINE.fullmatch(fields["name"])
        if synset and synset[2]:
            fields |= {"wordnet": synset[1], "name": _unquoted(synset[2])}
        rows.append(Row(f"line {line}", fields))
        refuse_columns(path, rows[-1])
    if found and all(_has_third_cell(match) for match in found.values()):
        raise InputError(f"{path}, {rows[0].place}: a table needs a header with a column 'name'")
    return rows


def _has_third_cell(match: re.Match[str]) -> bool:
    name = match["name"]
    if name.startswith('"'):
        name = name.rpartition('"')[2]
    separator = match["separator"]
    return separator in (",", ";", "|") and separator in name and not WORDNET_LINE.match(name)


def _unquoted(text: str) -> str:
    quote = text[0]
    if quote in "\"'" and text.endswith(quote):
        return text[1:-1].replace(quote * 2, quote).strip()
    return text
