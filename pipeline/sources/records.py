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
# Where an object keeps a tag's text, best first.
TAG_KEYS = (
    *("raw", "_content", "name", "tag", "title", "text", "keyword", "label"),
    *("tag_name", "value", "description"),
)
OWNER_KEYS = (*WRAPPER_KEYS, "id", "username", "login", "name")
IMAGE_SUFFIX = r"\.(?i:jpe?g|png|gif|webp|bmp|tiff?|heic|avif)"
CAPTION_KEYS = ("raw", "caption", "text")
PRINTED_OBJECT = re.compile(r"""\[?\s*\{\s*u?(['"])[^'"]*\1\s*:""")
BETWEEN_OBJECTS = re.compile(r"\}\s+\{")
TAG_SEPARATOR = re.compile(r"[,;|\n]")
QUOTED_OR_WORD = re.compile(r'"([^"]+)"|(\S+)')  # Flickr quotes a tag of several words
QUOTED_ITEM = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")


class BadValueError(ValueError):
    """A value that is neither text nor, for tags, a list of texts."""


def to_records(values: dict[str, Any], default_id: str) -> list[Record]:
    """Make a row's record, or one for each caption if the row has a list of them."""
    captions = values.get("title")
    if isinstance(captions, str) and captions.startswith(("['", '["', "[{")):
        captions = _printed_list(captions)
    if not isinstance(captions, list):
        return [to_record(values, default_id)]
    records = []
    for caption in captions or [None]:
        title = _unwrapped(caption, CAPTION_KEYS)
        records.append(to_record(values | {"title": title}, default_id))
    return records


def to_record(values: dict[str, Any], default_id: str) -> Record:
    """Make a record from a row's values by field. Its owner is not hashed yet."""
    owner = values.get("owner")
    if isinstance(owner, list | dict):  # XMP lists a photo's creators
        first = owner[0] if isinstance(owner, list) and owner else owner or None
        values = values | {"owner": _unwrapped(first, OWNER_KEYS)}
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
    return text if text and text not in MISSING_MARKS else None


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


def _unwrapped(value: Any, keys: tuple[str, ...]) -> Any:
    """An object's value under the first of `keys` that it has. Anything else stays as it is."""
    if not isinstance(value, dict):
        return value
    by_key = {str(key).lower(): item for key, item in value.items()}
    for key in keys:
        if by_key.get(key) is not None:
            return by_key[key]
    return None if by_key.keys() & set(keys) else value


def _tags(values: dict[str, Any]) -> list[str]:
    tags = values.get("tags")
    if isinstance(tags, str) and PRINTED_OBJECT.match(tags):
        tags = _printed_objects(tags)
    if isinstance(tags, dict):
        tags = _tags_in_object(tags)
    if not isinstance(tags, list):
        tags = _split_tags(_text(tags, "tags"))
    texts = []
    for tag in tags:
        text = _text(tag if isinstance(tag, str) else _unwrapped(tag, TAG_KEYS), "tags")
        if text:
            texts.append(text)
    return texts


def _tags_in_object(tags: dict[str, Any]) -> Any:
    if all(isinstance(score, int | float) for score in tags.values()):
        return list(tags)  # each tag with its score
    if "tag" in tags:  # as flickr.photos.getInfo has them
        return tags["tag"] if isinstance(tags["tag"], list) else [tags["tag"]]
    if all(isinstance(group, list) for group in tags.values()):
        return [tag for group in tags.values() for tag in group]  # by category
    return _unwrapped(tags, TAG_KEYS)


def _split_tags(cell: str) -> list[Any]:
    """Split a cell that holds a printed list, separated tags, or words."""
    if cell in MISSING_MARKS:
        return []
    if cell.startswith("["):
        items = _printed_list(cell)
        if items is not None:
            return items
    if cell.startswith("{") and cell.endswith("}"):  # PostgreSQL's array
        return [tag.strip(' "') for tag in cell[1:-1].split(",")]
    if TAG_SEPARATOR.search(cell):
        return TAG_SEPARATOR.split(cell)
    return [quoted or word for quoted, word in QUOTED_OR_WORD.findall(cell)]


def _printed_list(cell: str) -> list[Any] | None:
    """The items of a list as JSON, Python or numpy prints it, or None for any other text."""
    if not cell.endswith("]"):
        return None
    if PRINTED_OBJECT.match(cell):
        return list(_printed_objects(cell))
    with suppress(ValueError, RecursionError):
        return list(json.loads(cell))
    # numpy prints no commas, so Python would join the items.
    with suppress(ValueError, SyntaxError):
        if not QUOTED_ITEM.sub("", cell).strip("[], \r\n"):
            return [ast.literal_eval(item) for item in QUOTED_ITEM.findall(cell)]
    return None


def _printed_objects(cell: str) -> Any:
    """Parse an object or a list of them. Read as text, its keys would become words."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    try:
        return ast.literal_eval(BETWEEN_OBJECTS.sub("}, {", cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise BadValueError("a cell holds objects that are neither JSON nor Python") from None
