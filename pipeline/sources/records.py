"""From a table's raw values to a corpus record."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Any

from pipeline.corpus.schema import Record

# How databases, R and pandas write a missing value into a CSV.
MISSING_MARKS = frozenset(["NULL", "null", "None", "NA", "N/A", "#N/A", "NaN", "nan", r"\N"])
WRAPPER_KEYS = ("raw", "_content", "nsid")  # where Flickr's objects keep a tag, a title, an owner
TAG_SEPARATOR = re.compile(r"[,;|\n]")
QUOTED_ITEM = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")


class BadValueError(ValueError):
    """A value that is neither text nor, for tags, a list of texts."""


def to_record(values: dict[str, Any], default_id: str) -> Record:
    """Make a record from a row's values by field. Its owner is not hashed yet."""
    return Record(
        id=_cell(values, "id") or default_id,
        owner=_cell(values, "owner"),
        title=_cell(values, "title"),
        tags=_tags(values),
        query=_cell(values, "query"),
        source=_cell(values, "source") or "table",
    )


def _cell(values: dict[str, Any], field: str) -> str | None:
    """A field's text, or None if it is empty or marked as missing."""
    text = _text(values.get(field), field)
    if not text or text in MISSING_MARKS:
        return None
    return text


def _text(value: Any, field: str) -> str:
    """Any single value as stripped text."""
    if isinstance(value, str):
        if not value.isascii():
            # JSON can hold half of an emoji, which UTF-8 cannot.
            value = value.encode(errors="replace").decode()
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # pandas turns a column of ids into floats if one is missing
    if isinstance(value, bytes):
        return _text(value.decode(errors="replace"), field)
    if isinstance(value, dict):
        for key in WRAPPER_KEYS:
            if key in value:
                return _text(value[key], field)
    if isinstance(value, list | dict | tuple):
        raise BadValueError(f"{field!r} holds a {type(value).__name__} where text should be")
    return str(value)


def _tags(values: dict[str, Any]) -> list[str]:
    tags = values.get("tags")
    if isinstance(tags, dict) and "tag" in tags:  # as flickr.photos.getInfo has them
        tags = tags["tag"]
    if not isinstance(tags, list):
        tags = _split_tags(_cell(values, "tags") or "")
    texts = [_text(tag, "tags") for tag in tags]
    return [text for text in texts if text]


def _split_tags(cell: str) -> list[Any]:
    """Split a cell that holds a printed list, separated tags, or words."""
    if cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        # As Python prints a list, or numpy an array, which has no commas.
        with suppress(ValueError, SyntaxError):
            if not QUOTED_ITEM.sub("", cell).strip("[], \r\n"):
                return [ast.literal_eval(item) for item in QUOTED_ITEM.findall(cell)]
    if TAG_SEPARATOR.search(cell):
        return TAG_SEPARATOR.split(cell)
    return cell.split()
