"""tagvec's own layout: a folder of plain arrays that open memory-mapped."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embeddings.vectors.subwords import Subwords
from embeddings.vectors.table import WordVectors

WORDS = "words.txt"
VECTORS = "vectors.npy"
USERS = "users.npy"
ORIGINALS = "originals.npy"
TAG_AXES = "tag-axes.npy"
NGRAMS = "ngrams.npy"
NGRAM_LENGTHS = "ngrams.json"


def save_folder(vectors: WordVectors, folder: Path) -> None:
    """Write the words, their vectors and any other arrays into an existing folder."""
    (folder / WORDS).write_bytes("".join(f"{word}\n" for word in vectors.words).encode())
    np.save(folder / VECTORS, vectors.matrix)
    if vectors.users is not None:
        np.save(folder / USERS, vectors.users)
    if vectors.originals is not None:
        np.save(folder / ORIGINALS, vectors.originals)
    if vectors.tag_axes is not None:
        np.save(folder / TAG_AXES, vectors.tag_axes)
    subwords = vectors.subwords
    if subwords:
        np.save(folder / NGRAMS, subwords.matrix)
        lengths = {"min_n": subwords.min_n, "max_n": subwords.max_n}
        (folder / NGRAM_LENGTHS).write_text(json.dumps(lengths))


def load_folder(folder: Path) -> WordVectors:
    """Open a folder of `save_folder`, leaving its arrays on disk."""
    words = (folder / WORDS).read_bytes().decode().split("\n")[:-1]
    subwords = None
    if (folder / NGRAMS).exists():
        lengths = json.loads((folder / NGRAM_LENGTHS).read_text())
        ngrams = np.load(folder / NGRAMS, mmap_mode="r")
        subwords = Subwords(ngrams, lengths["min_n"], lengths["max_n"])
    matrix = np.load(folder / VECTORS, mmap_mode="r")
    users = _optional_array(folder / USERS)
    originals = _optional_array(folder / ORIGINALS)
    tag_axes = _optional_array(folder / TAG_AXES)
    return WordVectors(words, matrix, subwords, users, originals, tag_axes)


def _optional_array(path: Path) -> NDArray[Any] | None:
    return np.load(path, mmap_mode="r") if path.exists() else None
