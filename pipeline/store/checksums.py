"""Checksums of users' files, remembered so that large unchanged ones are not read again."""

import sqlite3
from contextlib import closing
from pathlib import Path

from pipeline.store.manifest import file_checksum

REMEMBER_FROM_BYTES = 32 << 20


def remembered_checksum(path: Path, state: Path) -> str:
    stat = path.stat()
    if stat.st_size < REMEMBER_FROM_BYTES:
        return file_checksum(path)
    # The change time is there because tools can set the modification time back.
    stamp = f"{stat.st_dev} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    with closing(sqlite3.connect(state / "checksums.sqlite", 60, isolation_level=None)) as known:
        known.execute("CREATE TABLE IF NOT EXISTS files (stamp TEXT PRIMARY KEY, sha256 TEXT)")
        if row := known.execute("SELECT sha256 FROM files WHERE stamp = ?", [stamp]).fetchone():
            return row[0]
        checksum = file_checksum(path)
        known.execute("INSERT OR REPLACE INTO files VALUES (?, ?)", [stamp, checksum])
    return checksum
