"""Readers of text files without a header: captions, ids with their tags, and a file per photo."""

import csv
import re
from collections.abc import Iterator

import pyarrow as pa

from pipeline.corpus.schema import MAX_RECORD_BYTES, Record, to_tables
from pipeline.files.locations import text_files_in
from pipeline.files.text import read_lines
from pipeline.sources.base import Reading, Rows
from pipeline.sources.formats.tables import rows_to_tables
from pipeline.sources.records import IMAGE_SUFFIX

# A picture's file or URL. Flickr8k numbers its captions, as in `1.jpg#0` and once `1.jpg.1#0`.
PICTURE = rf"(?:https?://[^\s|]+|[^\t,;|]*{IMAGE_SUFFIX}(?:\.\d)?(?:#\w+)?|[\w-]+#\d+)"
PICTURE_CELL = re.compile(PICTURE)
# The same without spaces in its name, then perhaps the caption's number, then the caption.
PICTURE_FIRST = re.compile(
    rf"[^\s,;|]+{IMAGE_SUFFIX}(?:\.\d)?(?:#\w+)?(?: *[,;|] *(?:\d+ *[,;|] *|\d+  +)?| +|$)"
)
ID_THEN_TAGS = re.compile(r"\d+(?:  +|\t)[^\t]*|\d+")


def read_captions(reading: Reading) -> Iterator[pa.Table]:
    """Read one caption per line, leaving out a picture's file name or URL beside it."""
    return to_tables(_caption_records(reading))


def read_id_tags(reading: Reading) -> Iterator[pa.Table]:
    """Read lines that hold a photo's id and then its tags, as NUS-WIDE's do."""
    return rows_to_tables(_id_tag_rows(reading), reading)


def read_tag_files(reading: Reading) -> Iterator[pa.Table]:
    """Read a text file, or a folder of them, where each is one photo with a tag per line."""
    return to_tables(_tag_file_records(reading))


def names_a_picture(line: str) -> bool:
    """Whether a line is one caption with its picture's file name or URL, and nothing else."""
    if "\t" in line:
        cells = line.split("\t")
        has_picture = any(PICTURE_CELL.fullmatch(cell.strip()) for cell in cells)
        return has_picture and len(_text_cells(line)) == 1
    picture = PICTURE_FIRST.match(line)
    if not picture:
        return False
    # More cells may be a table without its header, of which one column holds the owners.
    for separator in ",;|":
        if separator in picture[0]:
            return len(next(csv.reader([line[picture.end() :]], delimiter=separator), [])) == 1
    return True


def _text_cells(line: str) -> list[str]:
    """The cells between tabs that are neither a picture nor a number."""
    cells = [cell.strip() for cell in line.split("\t")]
    return [cell for cell in cells if cell and not (cell.isdigit() or PICTURE_CELL.fullmatch(cell))]


def _caption_of(line: str) -> str:
    if "\t" in line:
        return "\t".join(_text_cells(line))
    picture = PICTURE_FIRST.match(line)
    return line[picture.end() :] if picture else line


def _is_header(line: str, reading: Reading) -> bool:
    cells = [cell.strip() for cell in re.split(r"[\t,;|]", line)]
    if len(cells) < 2 or any(" " in cell or "." in cell for cell in cells):
        return False
    return "title" in reading.columns.locate(cells)


def _caption_records(reading: Reading) -> Iterator[Record]:
    for number, line in enumerate(read_lines(reading.path), start=1):
        text = line.strip()
        if not text or (number == 1 and _is_header(text, reading)):
            continue
        yield Record(
            id=f"{reading.id_prefix}-{number}",
            owner=None,
            title=_caption_of(text) or None,
            tags=[],
            query=None,
            source="captions",
        )


def _id_tag_rows(reading: Reading) -> Rows:
    for number, line in enumerate(read_lines(reading.path), start=1):
        cells = line.split(maxsplit=1)
        if cells:
            yield f"line {number}", dict(zip(("id", "tags"), cells, strict=False))


def _tag_file_records(reading: Reading) -> Iterator[Record]:
    files = text_files_in(reading.path) if reading.path.is_dir() else [reading.path]
    for number, file in enumerate(files, start=1):
        tags = []
        size = 0
        for line in read_lines(file):
            tag = line.strip()
            if tag:
                tags.append(tag)
                size += len(tag)
            if size > MAX_RECORD_BYTES:  # the import drops and counts such a record
                break
        yield Record(
            id=f"{reading.id_prefix}-{number}",
            owner=None,
            title=None,
            tags=tags,
            query=None,
            source="tag-files",
        )
        reading.progress(number / len(files))
