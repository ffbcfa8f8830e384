"""Class lists with one class on each line and no header."""

import re
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.classes.formats.rows import FLAG, Row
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
    names = []
    for row in rows:
        match = NUMBER_THEN_NAME.fullmatch(row.fields["name"])
        if not match or "id" not in row.fields:
            return
        names.append(match[2])
    for row, name in zip(rows, names, strict=True):
        row.fields["name"] = name
