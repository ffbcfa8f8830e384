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

Found = TypeVar("Found")


def remembered_checksum(path: Path, state: Path) -> str:
    stat = path.stat()
    if stat.st_size < REMEMBER_FROM_BYTES:
        return file_checksum(path)
    return _remembered(_stamp(stat), lambda: file_checksum(path), state)


def group_checksum(root: Path, names: Sequence[str], state: Path) -> str:
    """Of many files and their names. One that cannot be read is for its reader to report."""
    paths = [root / name for name in names]

    def checksum() -> str:
        return digest([names, [_if_readable(file_checksum, path) for path in paths]])

    stats = [_if_readable(Path.stat, path) for path in paths]
    size = sum(stat.st_size for stat in stats if stat)
    if size < REMEMBER_FROM_BYTES and len(names) < REMEMBER_FROM_FILES:
        return checksum()
    return _remembered(digest([names, [stat and _stamp(stat) for stat in stats]]), checksum, state)


def _if_readable(look: Callable[[Path], Found], path: Path) -> Found | None:
    try:
        return look(path)
    except OSError:
        return None


def _stamp(stat: os.stat_result) -> str:
    # The change time is there because tools can set the modification time back.
    return f"{stat.st_dev} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _remembered(stamp: str, compute: Callable[[], str], state: Path) -> str:
    with closing(sqlite3.connect(state / "checksums.sqlite", 60, isolation_level=None)) as known:
        known.execute("CREATE TABLE IF NOT EXISTS files (stamp TEXT PRIMARY KEY, sha256 TEXT)")
        if row := known.execute("SELECT sha256 FROM files WHERE stamp = ?", [stamp]).fetchone():
            return row[0]
        checksum = compute()
        known.execute("INSERT OR REPLACE INTO files VALUES (?, ?)", [stamp, checksum])
    return checksum
