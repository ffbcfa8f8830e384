"""JSON and JSON Lines that hold photos, data sets of captions, or saved replies of Flickr's API."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.files.archives import DamagedError, read_chunks
from pipeline.files.text import read_lines
from pipeline.sources.base import Reading
from pipeline.sources.fields import TEXT_FIELDS, locate_fields
from pipeline.sources.flickr.replies import is_reply, photo_values, photos_in
from pipeline.sources.formats.lines import PICTURE_CELL
from pipeline.sources.formats.tables import rows_to_tables, values_by_field
from pipeline.sources.tag_rows import Rows

# A document is parsed whole. A reply of 500 photos is about 1 MB, and COCO's captions are larger.
MAX_DOCUMENT_BYTES = 32 << 20
MAX_DATA_SET_BYTES = 256 << 20
DATA_SET_KEY = re.compile(rb'"(?:annotations|images|data)"\s*:\s*\[')
# Where a document lists its records: COCO and VizWiz, Karpathy's splits, TextCaps, and APIs.
LIST_KEYS = ("annotations", "images", "data", "results", "items", "records", "rows", "hits")
CAPTION_KEYS = {"annotations": "caption", "images": "sentences", "data": "caption_str"}
# Captions split into words, which would take most of a parsed data set's memory.
UNUSED_KEYS = ("tokens", "caption_tokens", "reference_tokens", "reference_strs")
MAX_KEYS_REMEMBERED = 1000
# White space, and the JSONP call in which Flickr wraps a reply.
BETWEEN_VALUES = re.compile(r"(?:\s|jsonFlickrApi\(|\);?)*+")


def read_json_lines(reading: Reading) -> Iterator[pa.Table]:
    """Read a file with one photo or one reply on each line."""
    return rows_to_tables(_rows(_line_values(reading), reading), reading)


def read_json(reading: Reading) -> Iterator[pa.Table]:
    """Read a JSON document of photos or replies."""
    return rows_to_tables(_rows(_document_values(reading), reading), reading)


def read_document(reading: Reading) -> bytes:
    """Return all the bytes of a JSON or XML file, refusing one over the size limit."""
    content = bytearray()
    limit = MAX_DOCUMENT_BYTES
    try:
        for chunk in read_chunks(reading.path):
            if not content and DATA_SET_KEY.search(chunk):
                limit = MAX_DATA_SET_BYTES
            content += chunk
            if len(content) > limit:
                raise InputError(
                    f"{reading.path} is over {limit >> 20} MiB, the limit for one "
                    "JSON or XML document; save it as JSON Lines, one photo per line"
                )
    except DamagedError as error:
        raise InputError(f"{reading.path} is cut short or damaged: {error}") from None
    return bytes(content)


def _line_values(reading: Reading) -> Iterator[tuple[str, Any]]:
    """The place and value of each line. A line that is not JSON has the value None."""
    for number, line in enumerate(read_lines(reading.path), start=1):
        if line.strip():
            try:
                content = json.loads(line)
            except (ValueError, RecursionError):
                content = None
            yield f"line {number}", content


def _document_values(reading: Reading) -> Iterator[tuple[str, Any]]:
    """The place and value of each item of a list, or of values saved one after another."""
    content = read_document(reading)
    number = 0
    try:
        for value in _concatenated_values(content.decode("utf-8-sig")):
            for item in _items(value, reading):
                number += 1
                yield f"item {number}", item
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{reading.path}, line {line}: not UTF-8 text; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{reading.path}, line {error.lineno}: not JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{reading.path} is not usable JSON: {error}") from None


def _concatenated_values(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_hook=_without_unused_keys)
    position = 0
    while True:
        gap = BETWEEN_VALUES.match(text, position)
        if gap:
            position = gap.end()
        if position == len(text):
            return
        value, position = decoder.raw_decode(text, position)
        yield value


def _without_unused_keys(content: dict[str, Any]) -> dict[str, Any]:
    for key in UNUSED_KEYS:
        content.pop(key, None)
    return content


def _items(value: Any, reading: Reading) -> list[Any]:
    """The photos that a document lists. A document that lists none is one item itself."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if isinstance(value.get("photos"), list):
        return value["photos"]
    if value and all(PICTURE_CELL.fullmatch(key) for key in value):
        # Each picture's file name leads to its captions, or to an object with its fields.
        if not any(isinstance(item, dict) for item in value.values()):
            reading.no_owners = True
        return [item if isinstance(item, dict) else {"title": item} for item in value.values()]
    if "id" in reading.columns.locate(list(value)) and _has_text(value, reading):
        return [value]
    for key in LIST_KEYS:
        items = value.get(key)
        if isinstance(items, list) and any(_has_text(item, reading) for item in items[:100]):
            if _is_caption_data_set(key, items[0]):
                reading.no_owners = True
            return items
    return [value]


def _is_caption_data_set(key: str, item: Any) -> bool:
    """Whether a list has one of the published layouts, none of which names its annotators."""
    return isinstance(item, dict) and CAPTION_KEYS.get(key) in item


def _has_text(item: Any, reading: Reading) -> bool:
    if not isinstance(item, dict):
        return False
    found = reading.columns.locate(list(item))
    return any(field in found for field in TEXT_FIELDS)


def _rows(values: Iterable[tuple[str, Any]], reading: Reading) -> Rows:
    """A row for each object that is a photo, and for each photo of a reply."""
    locate = lru_cache(MAX_KEYS_REMEMBERED)(partial(locate_fields, reading.columns))
    seen_keys: dict[str, None] = {}  # a set that keeps its order
    for place, content in values:
        if not isinstance(content, dict):
            reading.reject(place, "not a JSON object", "each photo is one whole object")
        elif is_reply(content):
            yield from reply_rows(content, place, reading)
        elif content.get("is_precanned") or content.get("is_rejected"):  # VizWiz marks them
            reading.drop("captions marked as canned or rejected")
        else:
            if len(seen_keys) < MAX_KEYS_REMEMBERED:
                seen_keys |= dict.fromkeys(content)
            positions = locate(tuple(content))
            yield place, values_by_field(positions, list(content.values()))
    if seen_keys:
        reading.columns.require(list(seen_keys), TEXT_FIELDS, reading.path)
        reading.require_owners(list(seen_keys))


def reply_rows(reply: dict[str, Any], place: str, reading: Reading) -> Rows:
    """Yield a row for each photo in a saved reply, or reject a reply without photos."""
    photos = photos_in(reply)
    if reply.get("stat") == "fail":
        detail = f"code {reply.get('code')}: {reply.get('message')}"
        reading.reject(place, "an error reply from Flickr", detail)
    elif photos is None:
        reading.reject(place, "a reply that lists no photos", "save flickr.photos.search's")
    else:
        reading.outcome.counted["replies"] += 1
        for photo in photos:
            yield place, photo_values(photo)
