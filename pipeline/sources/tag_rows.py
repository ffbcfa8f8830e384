"""Recognising a table with one tag per row, and naming the photo of each of its rows."""

import hashlib
from collections import defaultdict
from itertools import chain, islice
from typing import Any

from pipeline.sources.base import ROWS_SAMPLED, Reading, Rows
from pipeline.sources.records import TAG_SEPARATOR, is_printed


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
                "--column tag=NAME joins them"
            )
        return rows
    if not any(_photo_of(values) for values in sample):
        if named_singular:
            reading.notice(
                "tables that seem to have one tag per row, but no photo id by which to join "
                "the rows; --column id=NAME names its column"
            )
        return rows
    reading.one_tag_per_row = True
    # A column called `tag` may also hold all of a photo's tags, with spaces between them.
    return _with_photo_ids(rows, whole_cells=photos_repeat or "tag" in reading.columns.chosen)


def _with_photo_ids(rows: Rows, whole_cells: bool) -> Rows:
    for place, values in rows:
        values["id"] = _photo_of(values)
        cell = values.get("tags")
        if whole_cells and isinstance(cell, str) and " " in cell and not is_printed(cell):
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
