"""Text files, which may be compressed. A binary file is refused by its kind."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipeline.errors import InputError

MAX_LINE_LENGTH = 1 << 20
SURROGATE = re.compile(r"[\ud800-\udfff]")
BETWEEN_VALUES = re.compile(r"(?:\s|jsonFlickrApi\(|\);?)*+")  # Flickr wraps a reply in a call
NOT_UTF8 = "not UTF-8 text; save the file as UTF-8 (from a spreadsheet, as 'CSV UTF-8')"
NOT_READ = "which tagvec does not read here; unpack it if it is packed, or export it as CSV or JSON"
BINARY_KINDS = {  # by how their first bytes look
    "a zip archive or a workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "a tar archive": rb".{257}ustar[\0 ]",
    "a compressed file": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a",
    "a MATLAB file": rb"MATLAB \d.\d MAT-file",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]|\(\w?p\d\n",
    "a Parquet or Arrow file": rb"PAR1\x15|ARROW1\0|\xff{4}",
    "a SQLite database": rb"SQLite format 3\0",
    "a PDF or RTF document": rb"%PDF-|\{\\rtf",
    "a picture": rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF.{4}WEBP|II\*\0|MM\0\*",
    "a binary file": rb"(?!\xff\xfe|\xfe\xff)(?:[^\0-\x08]*+[\0-\x08]){8}",  # but not UTF-16
}


@contextmanager
def open_text(path: Path) -> Iterator[io.BufferedReader]:
    """A text file's bytes; compression is known by the file's suffix."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        try:
            start = stream.peek()[:1024]
            for kind, pattern in BINARY_KINDS.items():
                if re.match(pattern, start, re.DOTALL):
                    raise InputError(f"{path} is {kind}, {NOT_READ}")
            yield stream
        except OSError as error:
            raise InputError(f"{path} is cut short or damaged: {error}") from None


def read_start(path: Path, count: int) -> bytes:
    """The first `count` bytes of a text file."""
    with open_text(path) as stream:
        return stream.read(count)


def as_text(content: bytes, path: Path) -> str:
    """Decode the content of a file."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: {NOT_UTF8}") from None


def read_lines(path: Path) -> Iterator[str]:
    """UTF-8 lines with their endings."""
    with open_text(path) as stream:
        # Bad bytes are let through as surrogates so that the error can name their line.
        text = io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape", newline="")
        number = 0
        while line := text.readline(MAX_LINE_LENGTH + 1):
            number += 1
            if not line.isascii() and SURROGATE.search(line):
                raise InputError(f"{path}, line {number}: {NOT_UTF8}")
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(
                    f"{path}, line {number}: longer than {MAX_LINE_LENGTH:,} characters"
                )
            yield line


def json_values(text: str, decoder: json.JSONDecoder) -> Iterator[Any]:
    """The values that a text holds one after another, as JSON Lines or saved replies do."""
    position = 0
    while (gap := BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        value, position = decoder.raw_decode(text, gap.end())
        yield value
