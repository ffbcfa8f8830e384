"""JSON and JSON Lines that hold photos, lists of photos, or saved replies of Flickr's API."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.files.archives import DamagedError, read_chunks
from pipeline.files.text import read_lines
from pipeline.sources.base import Reading
from pipeline.sources.flickr.replies import is_reply, photo_values, photos_in
from pipeline.sources.formats.tables import TEXT_FIELDS, Rows, rows_to_tables, values_by_field

MAX_DOCUMENT_BYTES = 32 << 20  # it is parsed whole; a reply of 500 photos is about 1 MB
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
    try:
        for chunk in read_chunks(reading.path):
            content += chunk
            if len(content) > MAX_DOCUMENT_BYTES:
                raise InputError(
                    f"{reading.path} is over {MAX_DOCUMENT_BYTES >> 20} MiB, the limit for one "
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
            for item in _items(value):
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
    decoder = json.JSONDecoder()
    position = 0
    while True:
        gap = BETWEEN_VALUES.match(text, position)
        if gap:
            position = gap.end()
        if position == len(text):
            return
        value, position = decoder.raw_decode(text, position)
        yield value


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict) and isinstance(value.get("photos"), list):
        return value["photos"]
    return value if isinstance(value, list) else [value]


def _rows(values: Iterable[tuple[str, Any]], reading: Reading) -> Rows:
    """A row for each object that is a photo, and for each photo of a reply."""
    locate = lru_cache(MAX_KEYS_REMEMBERED)(reading.columns.locate)
    seen_keys: dict[str, None] = {}  # a set that keeps its order
    for place, content in values:
        if not isinstance(content, dict):
            reading.reject(place, "not a JSON object", "each photo is one whole object")
        elif is_reply(content):
            yield from reply_rows(content, place, reading)
        else:
            if len(seen_keys) < MAX_KEYS_REMEMBERED:
                seen_keys |= dict.fromkeys(content)
            positions = locate(tuple(content))
            yield place, values_by_field(positions, list(content.values()))
    if seen_keys:
        reading.columns.require(list(seen_keys), TEXT_FIELDS, reading.path)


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
