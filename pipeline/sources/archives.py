"""The bytes of large files, up to where they are damaged."""

import bz2
import gzip
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

CHUNK = 1 << 20
# Unlike Arrow's readers, these hand over everything before a fault.
OPENERS: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open}


class DamagedError(Exception):
    """The rest of an archive cannot be read."""


def read_chunks(
    path: Path, progress: Callable[[float], None] = lambda share: None
) -> Iterator[bytes]:
    """Compression is known by the file's suffix."""
    size, pieces, waiting = path.stat().st_size, [], 0
    with path.open("rb") as raw:
        opener = OPENERS.get(path.suffix.lower())
        codec = {".zst": "zstd", ".lz4": "lz4"}.get(path.suffix)
        read = opener(raw).read1 if opener else pa.input_stream(raw, codec).read
        try:
            while piece := read(CHUNK):
                pieces.append(piece)
                waiting += len(piece)
                if waiting >= CHUNK:
                    yield b"".join(pieces)
                    pieces, waiting = [], 0
                    progress(raw.tell() / size)
        except (EOFError, OSError, zlib.error) as error:
            yield b"".join(pieces)
            raise DamagedError(str(error)) from None
    yield b"".join(pieces)


def first_bytes(path: Path) -> bytes:
    return next(read_chunks(path))
