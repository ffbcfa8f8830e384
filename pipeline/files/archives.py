"""The bytes of large files, up to where they are damaged."""

import bz2
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
from isal.igzip_lib import DECOMP_GZIP, IgzipDecompressor, IsalError

CHUNK = 1 << 20
PACKED_CHUNK = 1 << 14
# Unlike the buffered readers around them, these hand over everything before a fault.
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".gz": partial(IgzipDecompressor, DECOMP_GZIP),
    ".bz2": bz2.BZ2Decompressor,
}


class DamagedError(Exception):
    """The rest of an archive cannot be read."""


def read_chunks(
    path: Path, progress: Callable[[float], None] = lambda share: None
) -> Iterator[bytes]:
    """Compression is known by the file's suffix."""
    size, pieces, waiting = path.stat().st_size, [], 0
    with path.open("rb") as raw:
        try:
            for piece in _pieces(raw, path.suffix.lower()):
                pieces.append(piece)
                waiting += len(piece)
                if waiting >= CHUNK:
                    yield b"".join(pieces)
                    pieces, waiting = [], 0
                    progress(raw.tell() / size)
        except (EOFError, OSError, IsalError) as error:
            yield b"".join(pieces)
            raise DamagedError(str(error)) from None
    yield b"".join(pieces)


def _pieces(raw: BinaryIO, suffix: str) -> Iterator[bytes]:
    if suffix not in DECOMPRESSORS:
        stream = pa.input_stream(raw, {".zst": "zstd", ".lz4": "lz4"}.get(suffix))
        yield from iter(partial(stream.read, CHUNK), b"")
        return
    packed = b""
    while packed := packed or raw.read(PACKED_CHUNK):
        if packed := packed.lstrip(b"\0"):  # padding
            member = DECOMPRESSORS[suffix]()
            yield member.decompress(packed, CHUNK)
            while not member.eof:
                more = raw.read(PACKED_CHUNK) if member.needs_input else b""
                yield (piece := member.decompress(more, CHUNK))
                if member.needs_input and not (more or piece or member.eof):
                    raise EOFError("the compressed data ends too soon")
            packed = member.unused_data


def first_bytes(path: Path) -> bytes:
    return next(read_chunks(path))
