"""fastText's `.bin` model format, version 12."""

import mmap
import os
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from embeddings.arrays import Floats
from embeddings.errors import EmbeddingError
from embeddings.vectors.table import Subwords, WordFilter, WordVectors

MAGIC = 793712314
SIGNATURE = struct.pack("<i", MAGIC)
END_OF_SENTENCE = "</s>"
NEGATIVE_SAMPLING = 2
SKIPGRAM = 2
NOT_PRUNED = -1
PRUNED_ENTRY_BYTES = 8

HEADER = struct.Struct("<14id")
DICTIONARY = struct.Struct("<3i2q")  # entries, words, labels, tokens, pruned buckets
ENTRY = struct.Struct("<qb")  # count, is a label
MATRIX = struct.Struct("<?2q")  # quantised, rows, columns


class Header(NamedTuple):
    """The fields at the start of a model file, in order: its format and training settings."""

    magic: int = MAGIC
    version: int = 12
    dim: int = 0
    window: int = 1
    epochs: int = 1
    min_count: int = 1
    negatives: int = 5
    word_ngrams: int = 1
    loss: int = NEGATIVE_SAMPLING
    model: int = SKIPGRAM
    buckets: int = 0
    min_n: int = 0
    max_n: int = 0
    rate_update: int = 100
    sample: float = 1e-4


def write(vectors: WordVectors, path: Path) -> None:
    """Write the model to a file."""
    with path.open("wb") as out:
        write_to(vectors, out)


def write_to(vectors: WordVectors, out: BinaryIO) -> None:
    """Write a model for looking vectors up. Its output layer is zeros and its counts are ranks."""
    size = len(vectors)
    dim = vectors.dim
    subwords = vectors.subwords
    header = Header(dim=dim)
    if subwords:
        header = header._replace(
            buckets=len(subwords.matrix), min_n=subwords.min_n, max_n=subwords.max_n
        )
    out.write(HEADER.pack(*header))
    tokens = size * (size + 1) // 2  # the sum of the counts below
    out.write(DICTIONARY.pack(size, size, 0, tokens, NOT_PRUNED))
    for rank, word in enumerate(vectors.words):
        out.write(word.encode() + b"\0" + ENTRY.pack(size - rank, 0))
    out.write(MATRIX.pack(False, size + header.buckets, dim))
    for word, vector in zip(vectors.words, vectors.matrix, strict=True):
        if subwords and word != END_OF_SENTENCE:
            # Readers average a word's own row with its n-grams, so undo that average.
            ngrams = subwords.rows(word).astype(np.float64)
            vector = vector.astype(np.float64) * (len(ngrams) + 1) - ngrams.sum(axis=0)
        out.write(vector.astype("<f4").tobytes())
    if subwords:
        for rows in np.array_split(subwords.matrix, 100):  # they may be float16, and large
            out.write(rows.astype("<f4").tobytes())
    out.write(MATRIX.pack(False, size, dim))
    out.write(np.zeros((size, dim), "<f4").data)


def read(path: Path, name: Path, keep: WordFilter) -> WordVectors:
    """Read a model's word vectors; its n-grams stay on disk, memory-mapped."""
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        header = Header(*HEADER.unpack(data.read(HEADER.size)))
        words = _read_dictionary(data)
        inputs = _read_matrix(data)
    except (struct.error, ValueError, OverflowError):
        raise EmbeddingError(f"{name} is a fastText model that is cut short or damaged") from None
    if inputs is None:
        raise EmbeddingError(f"{name} is a quantised fastText model; use its .bin or .vec file")

    size = len(words)
    has_ngrams = header.max_n > 0 and len(inputs) > size
    subwords = Subwords(inputs[size:], header.min_n, header.max_n) if has_ngrams else None
    kept = [row for row in range(size) if keep(words[row])]
    matrix = inputs[kept]
    for vector, row in zip(matrix, kept, strict=True):
        if subwords and words[row] != END_OF_SENTENCE:
            # A word's vector is the mean of its own row and its n-grams.
            ngrams = subwords.rows(words[row])
            vector[:] = (vector + ngrams.sum(axis=0)) / (len(ngrams) + 1)
    return WordVectors([words[row] for row in kept], matrix, subwords)


def _read_dictionary(data: mmap.mmap) -> list[str]:
    """Read the words, and skip the labels that follow them in a classifier."""
    entry_count, word_count, _labels, _tokens, pruned = DICTIONARY.unpack(
        data.read(DICTIONARY.size)
    )
    entries = []
    for _ in range(entry_count):
        length = data.find(b"\0") - data.tell()
        entries.append(data.read(length).decode(errors="replace"))
        data.seek(1 + ENTRY.size, os.SEEK_CUR)
    data.seek(PRUNED_ENTRY_BYTES * max(pruned, 0), os.SEEK_CUR)
    return entries[:word_count]


def _read_matrix(data: mmap.mmap) -> Floats | None:
    """Map the next matrix without copying it, or return None if it is quantised."""
    quantised, rows, dim = MATRIX.unpack(data.read(MATRIX.size))
    if quantised:
        return None
    return np.frombuffer(data, "<f4", count=rows * dim, offset=data.tell()).reshape(rows, dim)
