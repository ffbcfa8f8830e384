"""Every vector file format, by name for writing and by content for reading."""

import io
import json
import logging
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from embeddings.errors import EmbeddingError
from embeddings.vectors import archives, fasttext_bin, word2vec_files
from embeddings.vectors.table import WordFilter, WordVectors, every_word, load_folder

TERM = re.compile(r"/c/[a-z-]+/.")
ENGLISH = "/c/en/"

log = logging.getLogger("tagvec")
VERSION = {"format_version": "1"}

MAX_UNPACKED_GIB = 64
MAX_VALUE = 1e15

# Takes the file to read, the path to name in errors, and the words to keep.
FileReader = Callable[[Path, Path, WordFilter], WordVectors]


class EnglishFilter:
    """A word filter that passes only the English rows of a ConceptNet file on to `keep`.

    It knows such a file by its first word, and changes nothing for any other file.
    """

    def __init__(self, keep: WordFilter) -> None:
        self._keep = keep
        self._is_conceptnet: bool | None = None
        self._english = 0
        self._others = 0

    def __call__(self, word: str) -> bool:
        if self._is_conceptnet is None:
            self._is_conceptnet = bool(TERM.match(word))
        if not self._is_conceptnet:
            return self._keep(word)
        if not word.startswith(ENGLISH):
            self._others += 1
            return False
        self._english += 1
        return self._keep(word.removeprefix(ENGLISH))

    def finish(self, vectors: WordVectors, path: Path) -> WordVectors:
        """Take the language off the words that were kept, and say what was left out."""
        if not self._is_conceptnet:
            return vectors
        if not self._english:
            raise EmbeddingError(f"{path} holds ConceptNet terms, but no English ({ENGLISH}) ones")
        if self._others:
            log.warning(
                f"{path}: took ConceptNet's English terms ({self._english:,}), "
                f"and left out those of other languages ({self._others:,})"
            )
        words = [word.removeprefix(ENGLISH) for word in vectors.words]
        return WordVectors(words, vectors.matrix, vectors.subwords, vectors.users)


def write_parquet(vectors: WordVectors, path: Path | BinaryIO) -> None:
    """Write a table with the columns `word` and `vector`, and `users` if they are known."""
    column = pa.FixedSizeListArray.from_arrays(vectors.matrix.ravel(), vectors.dim)
    table = pa.table({"word": vectors.words, "vector": column}, metadata=VERSION)
    if vectors.users is not None:
        table = table.append_column("users", pa.array(vectors.users))
    pq.write_table(table, path)


def read_parquet(path: Path, name: Path, keep: WordFilter) -> WordVectors:
    """Read the words that `keep` accepts from a table of `word` and `vector`."""
    try:
        table = pq.read_table(path)
        words = table["word"].to_pylist()
        numbers = table["vector"].combine_chunks().flatten().to_numpy()
        matrix = numbers.astype(np.float32).reshape(len(words), -1)
    except (pa.ArrowException, KeyError, ValueError, AttributeError):
        raise EmbeddingError(
            f"{name} is not a Parquet table with the columns 'word' and 'vector'"
        ) from None
    users = None
    # Another tool's table may have a column of this name that means something else.
    if "users" in table.column_names and pa.types.is_integer(table["users"].type):
        users = table["users"].fill_null(0).to_numpy()
    return WordVectors(words, matrix, users=users).select(keep)


def write_safetensors(vectors: WordVectors, path: Path) -> None:
    """Write the tensor `vectors`, with the words as JSON in the file's metadata."""
    words = json.dumps(list(vectors.words), ensure_ascii=False)
    save_file({"vectors": np.ascontiguousarray(vectors.matrix)}, path, VERSION | {"words": words})


def read_safetensors(path: Path, name: Path, keep: WordFilter) -> WordVectors:
    """Read the words that `keep` accepts from a file of `write_safetensors`."""
    try:
        with safe_open(path, "numpy") as file:
            vectors = WordVectors(json.loads(file.metadata()["words"]), file.get_tensor("vectors"))
    except (SafetensorError, KeyError, TypeError):
        raise EmbeddingError(f"{name} is not a safetensors file exported by tagvec") from None
    return vectors.select(keep)


WRITERS: dict[str, Callable[[WordVectors, Path], None]] = {
    "word2vec-text": word2vec_files.write_text,
    "word2vec-binary": word2vec_files.write_binary,
    "fasttext-bin": fasttext_bin.write,
    "parquet": write_parquet,
    "safetensors": write_safetensors,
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
    check_values(vectors, path)
    return vectors


def check_values(vectors: WordVectors, path: object) -> None:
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
        return read_parquet
    if start[5:9] == b"\0\0\0{":  # a 64-bit header length, then JSON
        return read_safetensors
    return None
