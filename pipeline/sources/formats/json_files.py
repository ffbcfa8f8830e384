"""Documents of photos: JSON, JSON Lines, data sets of captions, and Flickr's saved replies."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.files.text import as_text, json_values, read_lines, read_start
from pipeline.sources.base import TEXT_FIELDS, Reading, Rows
from pipeline.sources.field_values import MAX_HEADERS_REMEMBERED, FieldValues, rows_of_columns
from pipeline.sources.flickr.replies import is_reply, photo_values, photos_in
from pipeline.sources.formats.lines import PICTURE_CELL
from pipeline.sources.formats.tables import rows_to_tables

# A document is parsed whole. A reply of 500 photos is about 1 MB, and COCO's captions are larger.
MAX_DOCUMENT_BYTES = 32 << 20
MAX_DATA_SET_BYTES = 256 << 20
DATA_SET_KEY = re.compile(rb'"(?:annotations|images|data)"\s*:\s*\[')
# Where a document lists its records: COCO and VizWiz, Karpathy's splits, TextCaps, and APIs.
LIST_KEYS = ("annotations", "images", "data", "results", "items", "records", "rows", "hits")
# The published layouts of captions, none of which names its annotators.
CAPTION_KEYS = {"annotations": "caption", "images": "sentences", "data": "caption_str"}
# Captions split into words, which would take most of a parsed data set's memory.
UNUSED_KEYS = ("tokens", "caption_tokens", "reference_tokens", "reference_strs")


def read_json_lines(reading: Reading) -> Iterator[pa.Table]:
    """Read a file with one photo or one reply on each line."""
    return rows_to_tables(_rows(_line_values(reading), reading), reading)


def read_json(reading: Reading) -> Iterator[pa.Table]:
    """Read a JSON document of photos or replies."""
    return rows_to_tables(_rows(_document_values(reading), reading), reading)


def read_document(reading: Reading) -> bytes:
    """Return all the bytes of a JSON or XML file, refusing one over the size limit."""
    is_data_set = DATA_SET_KEY.search(read_start(reading.path, 1 << 20))
    limit = MAX_DATA_SET_BYTES if is_data_set else MAX_DOCUMENT_BYTES
    content = read_start(reading.path, limit + 1)
    if len(content) > limit:
        raise InputError(
            f"{reading.path} is over {limit >> 20} MiB, the limit for one "
            "JSON or XML document; save it as JSON Lines, one photo per line"
        )
    return content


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
    text = as_text(read_document(reading), reading.path)
    number = 0
    try:
        for value in json_values(text, json.JSONDecoder(object_hook=_without_unused_keys)):
            for item in _items(value, reading):
                number += 1
                yield f"item {number}", item
    except json.JSONDecodeError as error:
        raise InputError(f"{reading.path}, line {error.lineno}: not JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{reading.path} is not usable JSON: {error}") from None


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
    is_photo = _has_text(value, reading)
    if is_photo and (rows := rows_of_columns(value)):
        return rows
    if is_photo and "id" in reading.columns.locate(list(value)):
        return [value]
    lists = {}
    for key, items in value.items():
        if isinstance(items, list) and any(_has_text(item, reading) for item in items[:100]):
            lists[key] = items
    for key in LIST_KEYS:
        if key in lists:
            first = lists[key][0]
            reading.no_owners |= isinstance(first, dict) and CAPTION_KEYS.get(key) in first
            return lists[key]
    return lists.popitem()[1] if len(lists) == 1 and not is_photo else [value]


def _has_text(item: Any, reading: Reading) -> bool:
    found = reading.columns.locate(list(item)) if isinstance(item, dict) else {}
    return any(field in found for field in TEXT_FIELDS)


def _rows(values: Iterable[tuple[str, Any]], reading: Reading) -> Rows:
    """A row for each object that is a photo, and for each photo of a reply."""
    seen_keys: dict[str, None] = {}  # a set that keeps its order
    for place, content in values:
        if not isinstance(content, dict):
            reading.reject(place, "not a JSON object", "each photo is one whole object")
        elif is_reply(content):
            yield from reply_rows(content, place, reading)
        elif content.get("is_precanned") or content.get("is_rejected"):  # VizWiz marks them
            reading.drop("captions marked as canned or rejected")
        else:
            if "photoTakenTime" in content and not reading.no_owners:
                content["owner"] = "Google Takeout"  # its sidecars name nobody, and are one user's
            if len(seen_keys) < MAX_HEADERS_REMEMBERED:
                seen_keys |= dict.fromkeys(content)
            yield place, content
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
            yield place, FieldValues(photo_values(photo))


def read_xml_reply(reading: Reading) -> Iterator[pa.Table]:
    """Read one XML reply, by giving it the shape of a JSON reply."""
    try:
        root = ElementTree.fromstring(read_document(reading).strip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{reading.path} is not readable XML: {error}") from None
    reply: dict[str, Any] = {"stat": root.get("stat")}
    failure = root.find("err")
    if failure is not None:
        reply |= {"code": failure.get("code"), "message": failure.get("msg")}
    photos = root.find("photos")
    if photos is not None:
        reply["photos"] = {"photo": [photo.attrib for photo in photos]}
    return rows_to_tables(reply_rows(reply, "line 1", reading), reading)
