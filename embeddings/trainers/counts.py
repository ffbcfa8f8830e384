"""What trainers read: a vocabulary and re-iterable blocks of pair counts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from embeddings.arrays import Floats, Integers

LARGE_CORPUS = 1_000_000  # pairs; from here on, the default settings are those that save time


class PairBlock(NamedTuple):
    """`counts[i]` users put the words `a[i]` and `b[i]` on one photo. Each pair occurs once."""

    a: Integers
    b: Integers
    counts: Integers


class CorpusSize(NamedTuple):
    """The size of a corpus, from which automatic settings are chosen."""

    words: int
    pairs: int  # the sum of all counts

    def epochs_for(self, pairs_to_see: int, minimum: int, maximum: int) -> int:
        """The number of epochs, within limits, that trains on about `pairs_to_see` pairs."""
        return min(max(round(pairs_to_see / self.pairs), minimum), maximum)


class PairCounts(Protocol):
    """Co-occurrence counts that can be read many times, one block at a time."""

    @property
    def words(self) -> Sequence[str]:
        """The vocabulary, most frequent first. A word's id is its position."""

    @property
    def users(self) -> Integers:
        """Each word's number of distinct users."""

    @property
    def size(self) -> CorpusSize:
        """How many words and pairs there are."""

    @property
    def window(self) -> int:
        """How far apart a pair's words could be in running text; 0 if the corpus is tags."""

    def sentences(self) -> Iterator[list[int]]:
        """The running text that was counted, as lists of word ids."""

    def blocks(self) -> Iterator[PairBlock]:
        """One pass over all pairs."""


def word_totals(pairs: PairCounts) -> Floats:
    """How often each word would occur in the thesis's file of one pair per line."""
    totals = np.zeros(len(pairs.words))
    for a, b, counts in pairs.blocks():
        totals += np.bincount(a, counts, len(totals)) + np.bincount(b, counts, len(totals))
    return totals
