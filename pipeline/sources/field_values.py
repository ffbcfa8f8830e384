"""From rows by column to values by field. The first rows show which columns are worth reading."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from pipeline.files.columns import Columns, column_key, listed
from pipeline.sources.base import ROWS_SAMPLED, SINGLE_TAG_NAMES, Reading, Rows
from pipeline.sources.records import IMAGE_SUFFIX, MISSING_MARKS, TAG_SEPARATOR

MAX_HEADERS_REMEMBERED = 1000  # each object of a JSON file may have keys of its own
FILE_NAME = re.compile(rf".*(?:{IMAGE_SUFFIX}|\.(?i:mp4|mov|dng|cr[23]|nef|arw))")
# Letters that are no part of a code, an address or a file name.
HAS_A_WORD = re.compile(r"(?:^|[\s,;|+'\"])[^\W\d_]{2,}(?:$|[\s,;|+'\"_-])")
STATES = ("true", "false", "yes", "no", "success")
OWNER_IN_ADDRESS = re.compile(r"/photos/([^/]+)")
UNUSED = "files with text columns that were not used; `columns` title=NAME or tags=NAME reads one"
NO_TAGS = "files without tags, and their unused text columns; `columns` tags=NAME reads one"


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
    for place, row in chain(first_rows, rows):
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


def rows_of_columns(table: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of an object that holds a table column by column, as pandas can write it."""
    columns = list(table.values())
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        columns = [list(column.values()) for column in columns if all(map(str.isdigit, column))]
    if len(columns) < 2 or not all(isinstance(column, list) for column in columns):
        return []
    if len(set(map(len, columns))) > 1:
        return []
    return [dict(zip(table, cells, strict=True)) for cells in zip(*columns, strict=True)]


def prepare_tag_rows(rows: Rows, reading: Reading) -> Rows:
    """Set `reading.one_tag_per_row` from the first rows. If it holds, ids become the photos'."""
    first_rows = list(islice(rows, ROWS_SAMPLED))
    rows = chain(first_rows, rows)
    sample = [values for _, values in first_rows if values.get("tags")]
    if not sample or not all(_is_plain(values["tags"]) for values in sample):
        return rows

    photos_repeat = _has_photo_with_different_cells(sample)
    single_words = sum(_is_one_word(values["tags"]) for values in sample)
    named_singular = any("tag" in values for values in sample)
    if not named_singular and single_words * 2 < len(sample):
        if photos_repeat:
            reading.notice(
                "tables where rows with one id have different tags and were kept apart; "
                "`columns` tag=NAME joins them"
            )
        return rows
    if not any(_photo_of(values) for values in sample):
        if named_singular:
            reading.notice(
                "tables that seem to have one tag per row, but no photo id by which to join "
                "the rows; `columns` id=NAME names its column"
            )
        return rows
    reading.one_tag_per_row = True
    # A column called `tag` may also hold all of a photo's tags, with spaces between them.
    return _with_photo_ids(rows, whole_cells=photos_repeat or "tag" in reading.columns.chosen)


def _with_photo_ids(rows: Rows, whole_cells: bool) -> Rows:
    for place, values in rows:
        values["id"] = _photo_of(values)
        cell = values.get("tags")
        # A cell that starts with a bracket is a printed list or object.
        if whole_cells and isinstance(cell, str) and " " in cell and cell[0] not in "[{":
            values["tags"] = TAG_SEPARATOR.split(cell)
        yield place, values


def _photo_of(values: dict[str, Any]) -> Any:
    """The raw value that all rows of a photo share."""
    photo = values.get("photo")
    if photo is not None:
        return photo
    file = values.get("file")
    if not isinstance(file, str | int) or ("id" in values and "tag" not in values):
        return values.get("id")
    if isinstance(file, str) and ("/" in file or "\\" in file):
        # A path or URL may spell out the owner's name.
        return hashlib.sha256(file.encode(errors="replace")).hexdigest()[:24]
    return file


def _has_photo_with_different_cells(sample: list[dict[str, Any]]) -> bool:
    cells = defaultdict(set)
    for values in sample:
        photo = _photo_of(values)
        if photo:
            cells[str(photo), str(values.get("owner"))].add(str(values["tags"]))
    return any(len(each) > 1 for each in cells.values())


def _is_plain(cell: Any) -> bool:
    """Whether a cell is anything but a list, which holds all of a photo's tags."""
    if isinstance(cell, str):
        return not (cell.startswith(("['", '["', "[{")) and cell.endswith("]"))
    return not isinstance(cell, list)


def _is_one_word(cell: Any) -> bool:
    if isinstance(cell, dict):
        return False
    return len(str(cell).split()) == 1 and not TAG_SEPARATOR.search(str(cell))
