"""Form-encoded text, such as `caf%C3%A9+noir`, which YFCC100M has in every kind of file."""

import re
from itertools import chain, islice
from typing import Any
from urllib.parse import unquote_plus

import numpy as np
import pyarrow as pa

from pipeline.sources.base import ROWS_SAMPLED, Reading, Rows

# The value of each byte as a hexadecimal digit, or -1 if it is none.
HEX_VALUES = np.array(
    [b"0123456789abcdef".find(bytes([byte]).lower()) for byte in range(256)], np.int16
)
PLUS_TO_SPACE = np.uint8(ord("+") - ord(" "))

ESCAPE = re.compile(r"%[0-9A-F]{2}")
PLUS_FOR_SPACE = re.compile(r"\w\+\w")
NEVER_ENCODED = re.compile(r"[\s/]|[^\x00-\x7f]")
MANY_CELLS = 10  # fewer may be tags such as `black+white`


def unquote_column(texts: pa.BinaryArray) -> pa.StringArray:
    """Decode each text as `urllib.parse.unquote_plus` does, on all the bytes at once."""
    if len(texts) == 0:
        return texts.cast(pa.string())

    # Arrow joins the texts into one buffer: text i is data[offsets[i] : offsets[i + 1]].
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, count=len(texts) + 1, offset=4 * texts.offset)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]].copy()
    offsets = offsets - offsets[0]

    # Turn each "+" into a space. Arithmetic is much faster than assigning through a mask.
    data -= (data == ord("+")).view(np.uint8) * PLUS_TO_SPACE

    # An escape is a "%" followed by two hexadecimal digits of the same text.
    percents = np.flatnonzero(data == ord("%"))
    next_text = np.searchsorted(offsets, percents, "right")
    high = HEX_VALUES[data.take(percents + 1, mode="clip")]
    low = HEX_VALUES[data.take(percents + 2, mode="clip")]
    is_escape = (high >= 0) & (low >= 0) & (percents + 2 < offsets[next_text])
    escapes = percents[is_escape]

    # Write each escaped byte over its "%", and remove the digits, which moves later texts forward.
    data[escapes] = (16 * high + low)[is_escape]
    keep = np.ones(len(data), bool)
    keep[escapes + 1] = False
    keep[escapes + 2] = False
    escapes_before = np.bincount(next_text[is_escape], minlength=len(offsets)).cumsum(
        dtype=np.int32
    )
    offsets -= 2 * escapes_before

    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data[keep])]
    return decode_utf8(pa.Array.from_buffers(pa.binary(), len(texts), buffers))


def decode_utf8(texts: pa.BinaryArray) -> pa.StringArray:
    """Decode a column of bytes, replacing those that are not UTF-8."""
    try:
        return texts.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array([text.decode(errors="replace") for text in texts.to_pylist()], pa.string())


def decode_rows(rows: Rows, reading: Reading) -> Rows:
    """Decode the titles, the tags or both, if those of the first rows are form-encoded."""
    first_rows = list(islice(rows, ROWS_SAMPLED))
    encoded = []
    for field in ("title", "tags"):
        texts = [text for _, values in first_rows for text in _texts(values.get(field))]
        if _are_encoded(texts, reading.is_yfcc):
            encoded.append(field)
    for place, values in chain(first_rows, rows):
        for field in encoded:
            values[field] = _decoded(values.get(field), field)
        yield place, values


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]


def _are_encoded(texts: list[str], is_yfcc: bool) -> bool:
    possible = [text for text in texts if not NEVER_ENCODED.search(text)]
    marked = [text for text in possible if ESCAPE.search(text) or PLUS_FOR_SPACE.search(text)]
    if len(marked) <= len(texts) - len(possible):
        return False
    return is_yfcc or len(marked) >= MANY_CELLS or any(map(ESCAPE.search, marked))


def _decoded(value: Any, field: str) -> Any:
    if isinstance(value, list):
        return [_decoded(item, "tag") for item in value]
    if not isinstance(value, str) or NEVER_ENCODED.search(value):
        return value
    if field == "tags" and ("+" in value or "%" in value):
        # Tags are split first, since one may hold an encoded comma.
        return [unquote_plus(tag) for tag in value.split(",")]
    return unquote_plus(value)
