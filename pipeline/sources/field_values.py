"""From rows by column to values by field. The first rows show which columns are worth reading."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from pipeline.files.columns import Columns, column_key, listed
from pipeline.sources.base import ROWS_SAMPLED, Reading, Rows
from pipeline.sources.fields import SINGLE_TAG_NAMES
from pipeline.sources.records import IMAGE_SUFFIX, MISSING_MARKS

MAX_HEADERS_REMEMBERED = 1000  # each object of a JSON file may have keys of its own
FILE_NAME = re.compile(rf".*(?:{IMAGE_SUFFIX}|\.(?i:mp4|mov|dng|cr[23]|nef|arw))")
# Letters that are no part of a code, an address or a file name.
HAS_A_WORD = re.compile(r"(?:^|[\s,;|+'\"])[^\W\d_]{2,}(?:$|[\s,;|+'\"_-])")
STATES = ("true", "false", "yes", "no", "success")
OWNER_IN_ADDRESS = re.compile(r"/photos/([^/]+)")
UNUSED = "files with text columns that were not used; --column title=NAME or tags=NAME reads one"
NO_TAGS = "files without tags, and their unused text columns; --column tags=NAME reads one"


class FieldValues(dict[str, Any]):
    """A row that is by field already, as a photo in one of Flickr's replies is."""


def values_by_field(rows: Rows, reading: Reading) -> Rows:
    """Pick each field's value from every row, and name the text columns that give none."""
    first_rows = list(islice(rows, ROWS_SAMPLED))
    sample = [row for _, row in first_rows if not isinstance(row, FieldValues)]
    picker = _Picker(reading.columns, sample)
    unused = picker.unused_text_columns()
    if unused:
        has_tags = any("tags" in picker.values(row) for row in sample)
        reading.notice(UNUSED if has_tags else NO_TAGS, listed(unused))
    reading.is_yfcc = any({"photoid", "usertags"} <= set(map(str.lower, row)) for row in sample)
    return _picked(chain(first_rows, rows), picker, reading)


def _picked(rows: Rows, picker: "_Picker", reading: Reading) -> Rows:
    for place, row in rows:
        values = row if isinstance(row, FieldValues) else picker.values(row)
        if reading.is_yfcc and values.get("marker") in (1, "1"):
            reading.drop("videos")
        else:
            yield place, values


class _Picker:
    """Gives each field the value of the first of its columns that a row fills."""

    def __init__(self, columns: Columns, sample: list[dict[str, Any]]) -> None:
        self._columns = columns
        self._sample = sample
        self._cells: defaultdict[str, list[Any]] = defaultdict(list)  # the filled ones, by column
        for row in sample:
            for column, cell in row.items():
                if _is_filled(cell):
                    self._cells[column].append(cell)
        self._columns_of = lru_cache(MAX_HEADERS_REMEMBERED)(self._find_columns)

    def values(self, row: dict[str, Any]) -> dict[str, Any]:
        """A row's raw values by field."""
        values = {}
        for field, column in self._sources(row):
            values[field] = row[column]
            if field == "owner" and column == "photopage":
                found = OWNER_IN_ADDRESS.search(str(row[column]))
                values[field] = found[1] if found else None
        return values

    def unused_text_columns(self) -> list[str]:
        """The columns with words that gave no value in the sample, the most varied first."""
        used = {column for row in self._sample for _, column in self._sources(row)}
        variety: Counter[str] = Counter()
        for column, cells in self._cells.items():
            texts = list(filter(_is_words, cells))
            if column not in used and 2 * len(texts) > len(cells):
                variety[column] = len(set(" ".join(map(str, texts)).split()))
        return [column for column, _ in variety.most_common()]

    def _sources(self, row: dict[str, Any]) -> Iterator[tuple[str, str]]:
        """Each field of a row, with the column that gives its value."""
        for field, columns in self._columns_of(tuple(row)).items():
            source = columns[0]
            if len(columns) > 1:
                source = next((column for column in columns if _is_filled(row[column])), source)
            yield field, source

    def _find_columns(self, header: tuple[str, ...]) -> dict[str, list[str]]:
        found: defaultdict[str, list[str]] = defaultdict(list)
        for field, positions in self._columns.candidates(header).items():
            found[field] = [header[position] for position in positions]
        if found["tag"]:
            found["tags"] = found["tag"]
        elif found["tags"] and column_key(found["tags"][0]) in map(column_key, SINGLE_TAG_NAMES):
            found["tag"] = found["tags"]
        if "title" not in self._columns.chosen:
            found["title"] = self._titles(found)
        if "id" in self._columns.chosen:
            found["photo"] = found["file"] = []
        # A person who is named by one column here and by another there would count twice.
        most = max((len(self._cells[column]) for column in found["owner"]), default=0)
        found["owner"].sort(key=lambda column: 2 * len(self._cells[column]) < most)
        found["name"] = found["description"] = []
        return {field: columns for field, columns in found.items() if columns}

    def _titles(self, found: dict[str, list[str]]) -> list[str]:
        columns = list(found["title"])
        if found["tags"]:
            columns += [column for column in found["name"] if column not in found["file"]]
        titles = [column for column in columns if not self._holds_file_names(column)]
        if not any(self._cells[column] for column in titles + found["tags"]):
            titles += found["description"]
        return titles if titles or found["tags"] else columns

    def _holds_file_names(self, column: str) -> bool:
        cells = self._cells[column]
        return bool(cells) and all(FILE_NAME.fullmatch(str(cell)) for cell in cells)


def _is_filled(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip() not in ("", "[]") and cell not in MISSING_MARKS
    return cell is not None and cell != [] and cell == cell  # NaN differs from itself


def _is_words(cell: Any) -> bool:
    if isinstance(cell, list):
        return _is_words(cell[0]) if cell else False
    if not isinstance(cell, str) or cell.lower() in STATES:
        return False
    return bool(HAS_A_WORD.search(cell)) and not FILE_NAME.fullmatch(cell)
