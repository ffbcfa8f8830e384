"""What trainers read: a vocabulary and re-iterable blocks of pair counts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from embeddings.arrays import Floats, Integers


class PairBlock(NamedTuple):
    """`counts[i]` users put the words `a[i]` and `b[i]` on one photo. Each pair occurs once."""

    a: Integers
    b: Integers
    counts: Integers


class CorpusSize(NamedTuple):
    words: int
    pairs: int  # the sum of all counts

    def epochs_for(self, pairs_to_see: int, least: int, most: int) -> int:
        return min(max(round(pairs_to_see / self.pairs), least), most)


class PairCounts(Protocol):
    @property
    def words(self) -> Sequence[str]: ...

    @property
    def size(self) -> CorpusSize: ...

    @property
    def window(self) -> int:
        """How far apart a pair's words could be in running text; 0 if the corpus is tags."""

    def sentences(self) -> Iterator[list[int]]:
        """The running text that was counted."""

    def blocks(self) -> Iterator[PairBlock]:
        """One pass over all pairs."""


def word_totals(pairs: PairCounts) -> Floats:
    """How often each word would occur in the thesis's file of one pair per line."""
    totals = np.zeros(len(pairs.words))
    for a, b, counts in pairs.blocks():
        totals += np.bincount(a, counts, len(totals)) + np.bincount(b, counts, len(totals))
    return totals
