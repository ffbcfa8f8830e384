"""Checksums of users' files, remembered so that large unchanged ones are not read again."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from pipeline.store.manifest import digest, file_checksum

REMEMBER_FROM_BYTES = 32 << 20
REMEMBER_FROM_FILES = 100

Result = TypeVar("Result")


def remembered_checksum(path: Path, state: Path) -> str:
    """A file's SHA-256. That of a large file is cached in the folder `state`."""
    stat = path.stat()
    if stat.st_size < REMEMBER_FROM_BYTES:
        return file_checksum(path)
    return _cached(_file_version(stat), lambda: file_checksum(path), state)


def group_checksum(root: Path, names: Sequence[str], state: Path) -> str:
    """One checksum of many files and their names. Unreadable files are left to their reader."""
    paths = [root / name for name in names]

    def checksum() -> str:
        return digest([names, [_if_readable(file_checksum, path) for path in paths]])

    stats = [_if_readable(Path.stat, path) for path in paths]
    size = sum(stat.st_size for stat in stats if stat)
    if size < REMEMBER_FROM_BYTES and len(names) < REMEMBER_FROM_FILES:
        return checksum()
    versions = [_file_version(stat) if stat else None for stat in stats]
    return _cached(digest([names, versions]), checksum, state)


def _if_readable(read: Callable[[Path], Result], path: Path) -> Result | None:
    try:
        return read(path)
    except OSError:
        return None


def _file_version(stat: os.stat_result) -> str:
    # The change time is there because tools can set the modification time back.
    return f"{stat.st_dev} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _cached(stamp: str, compute: Callable[[], str], state: Path) -> str:
    """The checksum saved under `stamp`, which is computed and saved if there is none."""
    cache = sqlite3.connect(state / "checksums.sqlite", timeout=60, isolation_level=None)
    with closing(cache):
        cache.execute("CREATE TABLE IF NOT EXISTS files (stamp TEXT PRIMARY KEY, sha256 TEXT)")
        row = cache.execute("SELECT sha256 FROM files WHERE stamp = ?", [stamp]).fetchone()
        if row:
            return row[0]
        checksum = compute()
        cache.execute("INSERT OR REPLACE INTO files VALUES (?, ?)", [stamp, checksum])
    return checksum
