"""Rows whose text is form-encoded, as YFCC100M's is in whatever kind of file it comes."""

import re
from itertools import chain, islice
from typing import Any
from urllib.parse import unquote_plus

from pipeline.sources.base import ROWS_SAMPLED, Reading, Rows

ESCAPE = re.compile(r"%[0-9A-F]{2}")
PLUS_FOR_SPACE = re.compile(r"\w\+\w")
NEVER_ENCODED = re.compile(r"[\s/]|[^\x00-\x7f]")
MANY_CELLS = 10  # fewer may be tags such as `black+white`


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
