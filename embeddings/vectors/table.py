"""A table of word vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from embeddings.arrays import Floats, Integers, normalise_rows
from embeddings.vectors.subwords import Subwords

ROWS_PER_CHUNK = 50_000

WordFilter = Callable[[str], bool]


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
