"""Every vector file format, by name for writing and by content for reading."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from embeddings.errors import EmbeddingError
from embeddings.vectors import array_files, fasttext_bin, word2vec_files
from embeddings.vectors.folder import load_folder
from embeddings.vectors.table import WordFilter, WordVectors, every_word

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
    try:
        read = _reader_for(path)
        vectors = read(path, keep)
    except OSError as error:
        raise EmbeddingError(f"cannot read {path}: {error.strerror or error}") from None
    non_finite = np.flatnonzero(~np.isfinite(vectors.matrix).all(axis=1))
    if len(non_finite):
        word = vectors.words[non_finite[0]]
        raise EmbeddingError(f"{path}: the vector of {word!r} holds NaN or infinity")
    return vectors


def _reader_for(path: Path) -> Callable[[Path, WordFilter], WordVectors]:
    """Choose a format's reader from the file's first bytes."""
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(fasttext_bin.SIGNATURE):
        return fasttext_bin.read
    if start.startswith(b"PAR1"):
        return array_files.read_parquet
    if start[5:] == b"\0\0\0{":  # a 64-bit header length, then JSON
        return array_files.read_safetensors
    if start.startswith(b"PK\x03\x04"):
        raise EmbeddingError(f"{path} is a zip archive; unpack it and name the vector file inside")
    return word2vec_files.read
