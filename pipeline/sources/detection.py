"""Telling a file's format from its start."""

import re

from pipeline.errors import InputError
from pipeline.files.archives import first_bytes
from pipeline.files.delimited import find_header
from pipeline.sources.base import Reading
from pipeline.sources.formats.yfcc import SQLITE_MAGIC, layout_of
from pipeline.sources.web.warc import RECORD_START

JSON_START = re.compile(rb'\{\s*["}]|\[\s*[{\]]|jsonFlickrApi\(')


def detect_format(reading: Reading) -> str:
    path = reading.path
    start = first_bytes(path).removeprefix(b"\xef\xbb\xbf").lstrip()
    first_line, second_line, *_ = [*filter(bytes.strip, start.splitlines()), b"", b""]
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or zip archive; save the table as 'CSV UTF-8'")
    if start.startswith(b"PAR1"):
        return "parquet"
    if RECORD_START.match(start) or {".warc", ".wat"} & set(map(str.lower, path.suffixes)):
        return "warc"
    if start.startswith(SQLITE_MAGIC) or layout_of(first_line):
        return "yfcc100m"
    if re.search(rb"<mediawiki\s", start[:1000].replace(b"\0", b"")):  # it may be UTF-16
        return "wikipedia"
    if re.match(rb"(<\?xml[^>]*>\s*)?<rsp\s", start):
        return "flickr-xml"
    if (
        start.startswith(b"{")
        and (second_line.startswith(b"{") or first_line.endswith(b"}"))
        and second_line
    ):
        return "jsonl"
    if JSON_START.match(start):
        return "json"
    return "captions" if _holds_captions(reading, first_line) else "csv"


def _holds_captions(reading: Reading, first_line: bytes) -> bool:
    """Spreadsheets save tab-separated tables as .txt too."""
    if ".txt" not in map(str.lower, reading.path.suffixes) or b"\t" in first_line.strip():
        return False
    header = find_header(reading.path, reading.columns)
    if reading.columns.chosen or not header or reading.columns.locate(header.cells):
        return False
    reading.notice("text files with no header, read as one caption per line")
    return True
