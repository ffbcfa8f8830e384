"""Opening a vector file that is compressed, or that lies in a zip or tar archive.

A path may lead into an archive as into a folder: `glove.6B.zip/glove.6B.300d.txt`.
"""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from embeddings.errors import EmbeddingError

BUFFER_BYTES = 1 << 20
MAX_NAMES_SHOWN = 20
ZIP_SIGNATURE = b"PK\x03\x04"
ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
UNPACKING_ERRORS = (EOFError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
# These can begin like vectors, as in "Version 1.0".
DOCUMENT = re.compile(
    r"(read_?me|licen[cs]e|copying|copyright|notice|changelog|citation|version)\b"
    r"|.*\.(md|rst|json|ya?ml|html|pdf|log)$",
    re.IGNORECASE,
)

Opener = Callable[[], Any]  # returns a member's bytes as a file


def split_member(path: Path) -> tuple[Path, str | None]:
    """Split a path into the file on disk, and the member that it names in that file, if any."""
    for parent in path.parents:
        if parent.is_file():
            return parent, path.relative_to(parent).as_posix()
    return path, None


def is_packed(path: Path) -> bool:
    """Whether the vectors are compressed or in an archive, and so cannot be read in place."""
    file, member = split_member(path)
    is_compressed = path.suffix in (*ARROW_CODECS, ".xz")
    return bool(member) or is_compressed or _is_archive(file)


@contextmanager
def open_unpacked(path: Path, is_vectors: Callable[[bytes], bool]) -> Iterator[io.BufferedReader]:
    """Stream a file's unpacked bytes. `is_vectors` finds them in an archive, by their start."""
    file, member = split_member(path)
    if not _is_archive(file):
        if member:
            raise EmbeddingError(f"{path} does not exist: {file} is not a zip or tar archive")
        with file.open("rb") as raw, _decompressed(raw, file.name) as stream:
            yield stream
        return

    wanted = member or _only_vector_file(file, is_vectors)
    names = []
    with _members(file) as members:
        for name, open_member in members:
            if name == wanted:
                with _decompressed(open_member(), name) as stream:
                    yield stream
                return
            names.append(name)
    raise EmbeddingError(f"{file} has no member {wanted!r}; it holds {_listed(names)}")


def _only_vector_file(archive: Path, is_vectors: Callable[[bytes], bool]) -> str:
    """The name of the one member that holds vectors."""
    names = []
    found = []
    with _members(archive) as members:
        for name, open_member in members:
            names.append(name)
            if DOCUMENT.match(PurePosixPath(name).name):
                continue
            with _decompressed(open_member(), name) as stream:
                if is_vectors(stream.peek()):
                    found.append(name)
    if not found:
        raise EmbeddingError(
            f"{archive} holds no word2vec, GloVe or fastText file, only {_listed(names)}"
        )
    if len(found) > 1:
        raise EmbeddingError(
            f"{archive} holds {len(found)} vector files: {_listed(found)}; "
            f"pick one by adding its name to the path, as in {archive}/{found[0]}"
        )
    return found[0]


@contextmanager
def _members(archive: Path) -> Iterator[Iterator[tuple[str, Opener]]]:
    """Each visible file's name, with a function that opens it."""
    if _is_zip(archive):
        try:
            zipped = zipfile.ZipFile(archive)
        except zipfile.BadZipFile:
            raise EmbeddingError(f"{archive} is a zip archive that is cut short") from None
        with zipped:
            yield _visible(
                (entry.filename, partial(_open_zip_member, zipped, entry))
                for entry in zipped.infolist()
                if not entry.is_dir()
            )
    else:
        with tarfile.open(archive) as tar:
            yield _visible(
                (entry.name, partial(tar.extractfile, entry)) for entry in tar if entry.isfile()
            )


def _visible(members: Iterator[tuple[str, Opener]]) -> Iterator[tuple[str, Opener]]:
    """Spell names as paths do, without `./`, and leave out what macOS adds to an archive."""
    for name, open_member in members:
        path = PurePosixPath(name.lstrip("/"))
        if not path.name.startswith(".") and "__MACOSX" not in path.parts:
            yield str(path), open_member


def _open_zip_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    try:
        return archive.open(entry)
    except RuntimeError:  # which includes NotImplementedError
        raise EmbeddingError(
            f"{archive.filename}: {entry.filename!r} has a password or an unusual compression; "
            "unpack it with another tool"
        ) from None


def _decompressed(stream: Any, name: str) -> io.BufferedReader:
    """Undo the compression that the name's suffix stands for, if any."""
    suffix = PurePosixPath(name).suffix
    if suffix == ".xz":
        stream = lzma.LZMAFile(stream)  # noqa: SIM115 (the caller closes it)
    elif suffix in ARROW_CODECS:
        stream = pa.CompressedInputStream(pa.PythonFile(stream, "r"), ARROW_CODECS[suffix])
    return io.BufferedReader(stream, BUFFER_BYTES)


def _is_archive(file: Path) -> bool:
    return _is_zip(file) or tarfile.is_tarfile(file)


def _is_zip(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE


def _listed(names: list[str]) -> str:
    shown = ", ".join(repr(name) for name in names[:MAX_NAMES_SHOWN])
    if len(names) > MAX_NAMES_SHOWN:
        return f"{shown} and {len(names) - MAX_NAMES_SHOWN:,} more"
    return shown or "folders or hidden files"
