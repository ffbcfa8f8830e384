"""Every vector file format, by name for writing and by content for reading."""

import io
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from embeddings.errors import EmbeddingError
from embeddings.vectors import archives, array_files, fasttext_bin, word2vec_files
from embeddings.vectors.conceptnet import EnglishFilter
from embeddings.vectors.folder import load_folder
from embeddings.vectors.table import WordFilter, WordVectors, every_word

MAX_UNPACKED_GIB = 64
MAX_VALUE = 1e15

# Takes the file to read, the path to name in errors, and the words to keep.
FileReader = Callable[[Path, Path, WordFilter], WordVectors]

WRITERS: dict[str, Callable[[WordVectors, Path], None]] = {
    "word2vec-text": word2vec_files.write_text,
    "word2vec-binary": word2vec_files.write_binary,
    "fasttext-bin": fasttext_bin.write,
    "parquet": array_files.write_parquet,
    "safetensors": array_files.write_safetensors,
}


def read_vectors(path: Path, keep: WordFilter = every_word) -> WordVectors:
    """Open a vectors folder or any vector file, leaving out the words that `keep` refuses."""
    if path.is_dir():
        return load_folder(path).select(keep)
    english = EnglishFilter(keep)
    try:
        vectors = english.finish(_read_file(path, english), path)
    except archives.UNPACKING_ERRORS as error:
        raise EmbeddingError(f"{path} is cut short or damaged: {error}") from None
    except OSError as error:
        raise EmbeddingError(f"cannot read {path}: {error.strerror or error}") from None
    _check_values(vectors, path)
    return vectors


def _check_values(vectors: WordVectors, path: Path) -> None:
    """Refuse values whose squares float32 cannot hold, since every length would be wrong."""
    if not vectors.matrix.size:
        return
    sizes = np.maximum(vectors.matrix.max(axis=1), -vectors.matrix.min(axis=1))
    broken = np.flatnonzero(~(sizes <= MAX_VALUE))  # NaN fails the comparison too
    if len(broken):
        problem = (
            f"a value over {MAX_VALUE:g}" if np.isfinite(sizes[broken[0]]) else "NaN or infinity"
        )
        raise EmbeddingError(f"{path}: the vector of {vectors.words[broken[0]]!r} holds {problem}")
    if 0 < sizes.max() < 1 / MAX_VALUE:
        raise EmbeddingError(f"{path}: all its values are under {1 / MAX_VALUE:g}; scale them up")


def _read_file(path: Path, keep: WordFilter) -> WordVectors:
    """Stream word2vec's formats. The others need a plain file, so a packed one is copied out."""
    with archives.open_unpacked(path, _starts_like_vectors) as stream:
        read = _file_reader_for(stream.peek())
        if read is None:
            return word2vec_files.read(stream, path, keep)
        if not archives.is_packed(path):
            return read(path, path, keep)
        # A memory-mapped copy stays readable after its folder is deleted.
        with TemporaryDirectory(prefix="tagvec-", ignore_cleanup_errors=True) as folder:
            copy = Path(folder, "vectors")
            _unpack(stream, path, copy)
            return read(copy, path, keep)


def _unpack(stream: io.BufferedReader, path: Path, copy: Path) -> None:
    with copy.open("wb") as out:
        while block := stream.read(archives.BUFFER_BYTES):
            out.write(block)
            if out.tell() > MAX_UNPACKED_GIB * 2**30:
                raise EmbeddingError(f"{path} unpacks to over {MAX_UNPACKED_GIB} GiB")


def _starts_like_vectors(start: bytes) -> bool:
    return _file_reader_for(start) is not None or word2vec_files.starts_like_vectors(start)


def _file_reader_for(start: bytes) -> FileReader | None:
    """Choose a reader from a file's first bytes. word2vec's formats have no signature."""
    if start.startswith(fasttext_bin.SIGNATURE):
        return fasttext_bin.read
    if start.startswith(b"PAR1"):
        return array_files.read_parquet
    if start[5:9] == b"\0\0\0{":  # a 64-bit header length, then JSON
        return array_files.read_safetensors
    return None
