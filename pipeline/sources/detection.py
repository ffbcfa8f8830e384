"""The formats that `tagvec import` reads, and telling a file's format from its start."""

import codecs
import re

from pipeline.corpus.schema import PHOTO_LIBRARY, RUNNING_TEXT
from pipeline.files.archives import first_bytes
from pipeline.files.delimited import any_header, find_header
from pipeline.files.text import BINARY_KINDS
from pipeline.sources.base import Reading, Source
from pipeline.sources.formats.json_files import read_json, read_json_lines, read_xml_reply
from pipeline.sources.formats.library import read_library
from pipeline.sources.formats.lines import (
    ID_THEN_TAGS,
    names_a_picture,
    read_captions,
    read_id_tags,
    read_tag_files,
)
from pipeline.sources.formats.tables import read_delimited, read_parquet
from pipeline.sources.formats.webdataset import read_webdataset
from pipeline.sources.formats.yfcc import SQLITE_MAGIC, layout_of, read_yfcc
from pipeline.sources.web.images import read_web_archive
from pipeline.sources.web.warc import RECORD_START
from pipeline.sources.wikipedia.dump import read_wikipedia

FORMATS = {
    "jsonl": Source(read_json_lines),
    "json": Source(read_json),
    "csv": Source(read_delimited),
    "tsv": Source(read_delimited),
    "parquet": Source(read_parquet),
    "webdataset": Source(read_webdataset, has_owners=False),
    "flickr-xml": Source(read_xml_reply),
    "yfcc100m": Source(read_yfcc),
    "captions": Source(read_captions, has_owners=False),
    "id-tags": Source(read_id_tags, has_owners=False),
    "tag-files": Source(read_tag_files, has_owners=False, reads_folders=True),
    PHOTO_LIBRARY: Source(read_library, reads_folders=True),
    "warc": Source(read_web_archive, deduplicated=True, has_owners=False),
    "wat": Source(read_web_archive, deduplicated=True, has_owners=False),
    "wikipedia": Source(read_wikipedia, text=RUNNING_TEXT, has_owners=False),
}

LINES_SAMPLED = 20
SAMPLED_LINE_BYTES = 4096
TAR_START = re.compile(BINARY_KINDS["a tar archive"], re.DOTALL)
PARQUET_MAGIC = b"PAR1"
JSON_START = re.compile(rb'\{\s*["}]|\[\s*[{\]]|jsonFlickrApi\(')
WIKIPEDIA_ROOT = re.compile(rb"<mediawiki\s")
FLICKR_XML_START = re.compile(rb"(<\?xml[^>]*>\s*)?<rsp\s")


def detect_format(reading: Reading, asked: str | None = None) -> str:
    """Return the name of the file's format, which is a key of `FORMATS`."""
    if asked == "yfcc100m":
        # The data set is also handed on as tables with a header, whose readers decode it too.
        found = _format_of(reading)
        is_table = found in ("parquet", "jsonl", "json") or (
            found == "csv" and _has_header(reading)
        )
        return found if is_table else asked
    return asked or _format_of(reading)


def _format_of(reading: Reading) -> str:
    path = reading.path
    if path.is_dir():
        return PHOTO_LIBRARY
    suffixes = {suffix.lower() for suffix in path.suffixes}
    start = first_bytes(path).removeprefix(codecs.BOM_UTF8).lstrip()
    lines = [line for line in start.splitlines() if line.strip()]
    first_line = lines[0] if lines else b""

    if TAR_START.match(start):
        return "webdataset"
    if start.startswith(PARQUET_MAGIC):
        return "parquet"
    if RECORD_START.match(start) or ".warc" in suffixes or ".wat" in suffixes:
        return "warc"
    if start.startswith(SQLITE_MAGIC) or layout_of(first_line):
        return "yfcc100m"
    if WIKIPEDIA_ROOT.search(start[:1000].replace(b"\0", b"")):  # it may be UTF-16
        return "wikipedia"
    if FLICKR_XML_START.match(start):
        return "flickr-xml"
    if _is_json_lines(lines):
        return "jsonl"
    if JSON_START.match(start):
        return "json"
    if reading.columns.chosen or _has_header(reading):
        return "csv"
    sample = []
    for line in lines[:LINES_SAMPLED]:
        sample.append(line[:SAMPLED_LINE_BYTES].decode(errors="replace").strip())
    if sum(map(names_a_picture, sample)) * 2 > len(sample):
        return "captions"
    if all(map(ID_THEN_TAGS.fullmatch, sample)) and not all(map(str.isdigit, sample)):
        return "id-tags"
    # Spreadsheets save tables as .txt too.
    if ".txt" in suffixes and lines and b"\t" not in first_line.strip() and not any_header(path):
        reading.notice("text files with no header, read as one caption per line")
        return "captions"
    return "csv"


def _is_json_lines(lines: list[bytes]) -> bool:
    """Whether the first line is an object of its own, and more lines follow."""
    if len(lines) < 2 or not lines[0].startswith(b"{"):
        return False
    return lines[0].endswith(b"}") or lines[1].startswith(b"{")


def _has_header(reading: Reading) -> bool:
    header = find_header(reading.path, reading.columns)
    return header is not None and bool(reading.columns.locate(header.cells))
