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
WRAPPERS = ("raw", "_content", "nsid")  # where Flickr's objects keep a tag, a title, an owner
TAG_SEPARATOR = re.compile(r"[,;|\n]")
QUOTED_ITEM = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")


class BadValueError(ValueError):
    """A value that is neither text nor, for tags, a list of texts."""


def to_record(values: dict[str, Any], default_id: str) -> Record:
    """The owner is still the table's own id for them."""
    return Record(
        id=_cell(values, "id") or default_id,
        owner=_cell(values, "owner"),
        title=_cell(values, "title"),
        tags=_tags(values),
        query=_cell(values, "query"),
        source=_cell(values, "source") or "table",
    )


def _cell(values: dict[str, Any], field: str) -> str | None:
    text = _text(values.get(field), field)
    return text if text and text not in MISSING_MARKS else None


def _text(value: Any, field: str) -> str:
    if isinstance(value, str):
        # JSON can hold half of an emoji, which UTF-8 cannot.
        return (value if value.isascii() else value.encode(errors="replace").decode()).strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # pandas turns a column of ids into floats if one is missing
    if isinstance(value, bytes):
        return _text(value.decode(errors="replace"), field)
    if isinstance(value, dict) and (key := next(filter(value.__contains__, WRAPPERS), None)):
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
    return [text for tag in tags if (text := _text(tag, "tags"))]


def _split_tags(cell: str) -> list[Any]:
    if cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        # As Python prints a list, or numpy an array, which has no commas.
        with suppress(ValueError, SyntaxError):
            if not QUOTED_ITEM.sub("", cell).strip("[], \r\n"):
                return [ast.literal_eval(item) for item in QUOTED_ITEM.findall(cell)]
    return TAG_SEPARATOR.split(cell) if TAG_SEPARATOR.search(cell) else cell.split()
