"""WebDataset shards: tar files in which a picture, its caption and its JSON share a name."""

import json
import tarfile
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pyarrow as pa

from pipeline.files.text import MAX_LINE_LENGTH
from pipeline.sources.base import Reading, Rows
from pipeline.sources.formats.tables import rows_to_tables


def read_webdataset(reading: Reading) -> Iterator[pa.Table]:
    """Read the text of each picture in a shard."""
    return rows_to_tables(_rows(reading), reading)


def _rows(reading: Reading) -> Rows:
    try:
        with tarfile.open(fileobj=pa.input_stream(reading.path), mode="r|") as archive:
            files = (member for member in archive if member.isfile())
            for key, members in groupby(files, lambda member: _key_and_kind(member)[0]):
                contents = {}
                for member in members:
                    kind = _key_and_kind(member)[1]
                    file = archive.extractfile(member) if kind in ("txt", "json") else None
                    contents[kind] = file.read(MAX_LINE_LENGTH) if file else b""
                yield from _row(key, contents, reading)
    except (tarfile.TarError, OSError) as error:
        reading.damaged(str(error))


def _key_and_kind(member: tarfile.TarInfo) -> tuple[str, str]:
    folder, slash, name = member.name.rpartition("/")
    return folder + slash + name.partition(".")[0], name.rpartition(".")[2].lower()


def _row(key: str, contents: dict[str, bytes], reading: Reading) -> Rows:
    if len(contents) < 2 or not contents.keys() & {"txt", "json"}:
        reading.drop("files of a tar archive that are no picture with its .txt or .json")
        return
    try:
        row: dict[str, Any] = {**json.loads(contents.get("json", b"{}"))}
        if "txt" in contents:
            row["caption"] = contents["txt"].decode("utf-8-sig")
    except (ValueError, TypeError, RecursionError) as error:
        reading.reject(key, "not UTF-8 text or not a JSON object", str(error))
        return
    if row.keys() - {"caption"} and "url" not in row:  # img2dataset's own keys never name users
        reading.require_owners(list(row))
    yield key, row
