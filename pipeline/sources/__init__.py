"""The files that corpora are imported from."""

from collections.abc import Callable
from pathlib import Path

from pipeline.errors import InputError
from pipeline.sources.columns import Columns
from pipeline.sources.tables import Rows, read_delimited, read_json_lines, read_parquet
from pipeline.sources.text import read_lines

FORMATS: dict[str, Callable[[Path, Columns], Rows]] = {
    "jsonl": read_json_lines,
    "csv": read_delimited,
    "tsv": read_delimited,
    "parquet": read_parquet,
}

USUAL_COLUMNS = {
    "id": ("id", "photo id", "image id"),
    "owner": (
        "owner",
        "owner id",
        "user id",
        "uid",
        "nsid",
        "user",
        "username",
        "owner name",
        "author",
    ),
    "title": ("title", "photo title", "caption", "alt text", "alt", "text"),
    "tags": ("tags", "user tags", "photo tags", "tag", "keywords"),
    "query": ("query", "search term"),
    "source": ("source",),
}


def detect_format(path: Path) -> str:
    """By content, since a file's name is no part of a fingerprint."""
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        return "parquet"
    if start == b"PK\x03\x04":
        raise InputError(f"{path} is a workbook or zip archive; save the table as 'CSV UTF-8'")
    first_line = next(filter(str.strip, read_lines(path)), "")
    return (
        "jsonl"
        if first_line.lstrip().startswith(("{", "[{")) or first_line.strip() == "["
        else "csv"
    )
