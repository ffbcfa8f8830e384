"""A table of word vectors with their character n-grams, and the folder that holds one."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embeddings.arrays import Floats, Integers, normalise_rows

# The constants of the 32-bit FNV-1a hash.
FNV_OFFSET = 2166136261
FNV_PRIME = 16777619
ROWS_PER_CHUNK = 50_000

WordFilter = Callable[[str], bool]

WORDS = "words.txt"
VECTORS = "vectors.npy"
USERS = "users.npy"
ORIGINALS = "originals.npy"
TAG_AXES = "tag-axes.npy"
NGRAMS = "ngrams.npy"
NGRAM_LENGTHS = "ngrams.json"


def ngram_buckets(word: str, min_n: int, max_n: int, buckets: int) -> list[int]:
    """The bucket of every n-gram of `<word>`, in fastText's order."""
    characters = [character.encode() for character in f"<{word}>"]
    last = len(characters) - 1
    found = []
    for start in range(last + 1):
        digest = FNV_OFFSET
        for length, character in enumerate(characters[start : start + max_n], start=1):
            for byte in character:
                # fastText reads bytes as signed, and every published model depends on it.
                widened = byte if byte < 0x80 else byte | 0xFFFFFF00
                digest = ((digest ^ widened) * FNV_PRIME) & 0xFFFFFFFF
            lone_bracket = length == 1 and start in (0, last)
            if length >= min_n and not lone_bracket:
                found.append(digest % buckets)
    return found


@dataclass(frozen=True)
class Subwords:
    """One vector per n-gram bucket. Those of a large model are float16."""

    matrix: Floats
    min_n: int
    max_n: int

    def rows(self, word: str) -> Floats:
        """The vectors of a word's n-grams, with shape (n-grams, dim)."""
        buckets = ngram_buckets(word, self.min_n, self.max_n, len(self.matrix))
        return self.matrix[buckets].astype(np.float32, copy=False)

    def guess(self, word: str) -> Floats | None:
        """The mean of a word's n-grams, or None if none of them was ever trained."""
        rows = self.rows(word)
        return rows.mean(axis=0) if rows.any() else None


def every_word(word: str) -> bool:
    """The filter that keeps all words."""
    return True


@dataclass(frozen=True, repr=False, eq=False)
class WordVectors:
    """`matrix[i]` is the vector of `words[i]`. With subwords, unknown words have vectors too."""

    words: Sequence[str]
    matrix: Floats
    subwords: Subwords | None = None
    # Each word's number of distinct users; 0 if it comes only from the starting vectors.
    users: Integers | None = None
    # What a blend started from, for the first words and in the same space. A later blend starts
    # from these again, so that blending twice does not count the corpus twice.
    originals: Floats | None = None
    # The directions that a blend added for the tags, (tag_dim, dim). A rotation moves them.
    tag_axes: Floats | None = None

    @property
    def dim(self) -> int:
        """The length of a vector."""
        return self.matrix.shape[1]

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each word's row; the first one, if a file repeats a word."""
        return {self.words[row]: row for row in reversed(range(len(self.words)))}

    def __repr__(self) -> str:
        return f"<WordVectors: {len(self):,} words, {self.dim} dimensions>"

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self.rows

    def __getitem__(self, word: str) -> Floats:
        vector = self.matrix[self.rows[word]] if word in self else self.guess(word)
        if vector is None:
            raise KeyError(word)
        return vector

    def guess(self, word: str) -> Floats | None:
        """A vector from the word's character n-grams, or None if they give none."""
        return self.subwords.guess(word) if self.subwords else None

    def select(self, keep: WordFilter) -> "WordVectors":
        """The table of only those words that `keep` accepts."""
        rows = [row for row, word in enumerate(self.words) if keep(word)]
        if len(rows) == len(self):
            return self
        return self.take(rows)

    def take(self, rows: Sequence[int]) -> "WordVectors":
        """The table of these rows, which are in ascending order."""
        words = [self.words[row] for row in rows]
        users = None if self.users is None else self.users[rows]
        originals = self.originals
        if originals is not None:
            originals = originals[[row for row in rows if row < len(originals)]]
        return replace(
            self, words=words, matrix=self.matrix[rows], users=users, originals=originals
        )

    def nearest(self, vector: Floats, count: int = 10) -> list[tuple[str, float]]:
        """The words closest to `vector`, best first, each with its cosine similarity."""
        direction = normalise_rows(vector)
        by_chunk = []  # normalising all rows at once would copy the whole matrix
        for start in range(0, len(self), ROWS_PER_CHUNK):
            by_chunk.append(normalise_rows(self.matrix[start : start + ROWS_PER_CHUNK]) @ direction)
        cosines = np.concatenate(by_chunk)
        best = np.argsort(-cosines, kind="stable")[:count]
        return [(self.words[row], float(cosines[row])) for row in best]


def save_folder(vectors: WordVectors, folder: Path) -> None:
    """Write the words, their vectors and any other arrays into an existing folder."""
    (folder / WORDS).write_bytes("".join(f"{word}\n" for word in vectors.words).encode())
    np.save(folder / VECTORS, vectors.matrix)
    optional = {USERS: vectors.users, ORIGINALS: vectors.originals, TAG_AXES: vectors.tag_axes}
    for name, array in optional.items():
        if array is not None:
            np.save(folder / name, array)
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
