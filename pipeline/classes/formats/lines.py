"""Class lists with one class on each line and no header, with or without an id."""

import re
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.classes.formats.table import FLAG, Row
from pipeline.errors import InputError
from pipeline.files.delimited import read_rows

# As in "n01440764 tench", or Stanford Dogs' "n02085620-Chihuahua".
WORDNET_LINE = re.compile(rf"({imagenet.WORDNET_ID.pattern})(?:[\s,;:|_-]+(.*))?", re.IGNORECASE)
CUB_NUMBER = re.compile(r"^\d+\s+(?=\d{3}\.\D)")  # the 9 of "9 009.Brewer_Blackbird"
NUMBER_THEN_NAME = re.compile(r"(\d+)[\s,;]+(\D.*)")
LABEL_MAP_COLOUR = re.compile(r":\d{1,3},\d{1,3},\d{1,3}:[^:]*:[^:]*$")  # CVAT's "otter:128,0,0::"
HAS_COLUMNS = re.compile(r"^\d+[,;]\s*[^\d\s]|[,;|]\s*(un)?seen$", re.IGNORECASE)
# As in "/a/apartment_building/outdoor 8".
SCENE_LINE = re.compile(r"(?P<path>/(\w)/(?P<name>\2[^\s,;]*))(?:[\s,;]+(?P<id>\d+))?")
# As in "Abyssinian_100 1 1 1": an image, then its class, species and breed.
PET_LINE = re.compile(r"(?P<name>\S+)_\d+\s+(?P<id>\d+)\s+[12]\s+\d+")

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


def class_lines(path: Path) -> dict[int, str]:
    """Return each line that is neither empty nor a comment, by its number."""
    lines = {}
    for line, cells in read_rows(path, "\t"):
        text = "\t".join(cells).strip(",; \t")
        if text and not text.startswith("#"):
            lines[line] = text
    return lines


def read_plain(path: Path) -> list[Row]:
    """Read lines that hold a name, a WordNet id, or a WordNet id and then a name."""
    rows = []
    for line, text in class_lines(path).items():
        fields = {"name": LABEL_MAP_COLOUR.sub("", CUB_NUMBER.sub("", text))}
        match = WORDNET_LINE.fullmatch(text)
        if match:
            fields = {"id": match[1].lower(), "name": match[2] or ""}
        rows.append(Row(f"line {line}", fields))
    _drop_numbers_after_wordnet_ids(rows)
    for row in rows:
        refuse_columns(path, row)
    return rows


def read_scenes(path: Path) -> list[Row]:
    """Read Places' and SUN's paths: /c/church/indoor is named "church (indoor)"."""
    rows = []
    for line, match in matches(path, SCENE_LINE, "/a/abbey 0").items():
        name, *kinds = match["name"].replace("_", " ").strip("/").split("/")
        if kinds:
            name += f" ({' '.join(kinds)})"
        rows.append(Row(f"line {line}", {"id": match["id"] or match["path"], "name": name}))
    return rows


def read_oxford_pets(path: Path) -> list[Row]:
    """Read the classes out of Oxford-IIIT Pet's list of images."""
    rows: dict[tuple[str, str], Row] = {}
    for line, match in matches(path, PET_LINE, "Abyssinian_100 1 1 1").items():
        rows.setdefault((match["id"], match["name"]), Row(f"line {line}", match.groupdict()))
    return sorted(rows.values(), key=lambda row: int(row.fields["id"]))


def matches(path: Path, pattern: re.Pattern[str], example: str) -> dict[int, re.Match[str]]:
    """Match every line, and refuse the first that has another shape."""
    found = {}
    for line, text in class_lines(path).items():
        match = pattern.fullmatch(text)
        if not match:
            raise InputError(
                f"{path}, line {line}: expected a line like {example!r}, not {text[:60]!r}; "
                f"correct it, put # before a title, or give {FLAG} plain if each line is a name"
            )
        found[line] = match
    return found


def refuse_columns(path: Path, row: Row) -> None:
    """Refuse a name that holds more columns."""
    if "\t" in row.fields["name"] or HAS_COLUMNS.search(row.fields["name"]):
        raise InputError(
            f"{path}, {row.place}: a table needs a header with a column 'name'; "
            f"for only an id and a name, give {FLAG} id-name or name-id"
        )


def _drop_numbers_after_wordnet_ids(rows: list[Row]) -> None:
    """ImageNet's map_clsloc.txt numbers every class, as in "n02119789 1 kit_fox"."""
    if all("id" in row.fields and NUMBER_THEN_NAME.fullmatch(row.fields["name"]) for row in rows):
        for row in rows:
            row.fields["name"] = NUMBER_THEN_NAME.sub(r"\2", row.fields["name"], count=1)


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
