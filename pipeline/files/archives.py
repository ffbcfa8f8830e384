"""The bytes of large files, up to where they are damaged."""

import bz2
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
from isal.igzip_lib import DECOMP_GZIP, IgzipDecompressor, IsalError

CHUNK = 1 << 20
COMPRESSED_CHUNK = 1 << 14
# Unlike the buffered readers around them, these hand over everything before a fault.
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".gz": partial(IgzipDecompressor, DECOMP_GZIP),
    ".bz2": bz2.BZ2Decompressor,
}
ARROW_CODECS = {".zst": "zstd", ".lz4": "lz4"}


class DamagedError(Exception):
    """The rest of an archive cannot be read."""


def read_chunks(
    path: Path, progress: Callable[[float], None] = lambda share: None
) -> Iterator[bytes]:
    """A file's bytes in chunks, decompressed as its suffix says, up to any `DamagedError`."""
    size = path.stat().st_size
    pieces = []
    buffered_bytes = 0
    with path.open("rb") as raw:
        try:
            for piece in _pieces(raw, path.suffix.lower()):
                pieces.append(piece)
                buffered_bytes += len(piece)
                if buffered_bytes >= CHUNK:
                    yield b"".join(pieces)
                    pieces = []
                    buffered_bytes = 0
                    progress(raw.tell() / size)
        except (EOFError, OSError, IsalError) as error:
            yield b"".join(pieces)
            raise DamagedError(str(error)) from None
    yield b"".join(pieces)


def _pieces(raw: BinaryIO, suffix: str) -> Iterator[bytes]:
    if suffix in DECOMPRESSORS:
        yield from _decompress_members(raw, DECOMPRESSORS[suffix])
    else:
        stream = pa.input_stream(raw, compression=ARROW_CODECS.get(suffix))
        while piece := stream.read(CHUNK):
            yield piece


def _decompress_members(raw: BinaryIO, new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """A gzip or bzip2 file is a series of members, each compressed on its own."""
    compressed = b""
    while compressed := compressed or raw.read(COMPRESSED_CHUNK):
        compressed = compressed.lstrip(b"\0")  # padding between members
        if not compressed:
            continue
        member = new_decompressor()
        yield member.decompress(compressed, CHUNK)
        while not member.eof:
            more = raw.read(COMPRESSED_CHUNK) if member.needs_input else b""
            piece = member.decompress(more, CHUNK)
            yield piece
            if member.needs_input and not (more or piece or member.eof):
                raise EOFError("the compressed data ends too soon")
        compressed = member.unused_data


def first_bytes(path: Path) -> bytes:
    """The start of a file, decompressed."""
    return next(read_chunks(path))
