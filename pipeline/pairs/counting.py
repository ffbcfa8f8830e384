"""Counting one shard's pairs, a row of the matrix at a time.

For word `a`, walk its photos in user order and count each later word `b` once per user. No user's
pairs are ever listed or sorted. In running text, every `b` within the window counts, each time.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from embeddings.arrays import Integers
from embeddings.trainers.counts import PairBlock
from pipeline.engine.threads import in_order
from pipeline.pairs.rows import ANYONE, Votes, cut, sum_rows
from pipeline.pairs.shards import Shard

PAIRS_PER_BLOCK = 1 << 19


def count_pairs(
    shard: Shard, ids: Integers, size: int, user_filter: bool, window: int = 0, threads: int = 1
) -> Iterator[PairBlock]:
    """Sorted blocks. `ids` maps the shard's words to the vocabulary's, or to -1."""
    photos = np.repeat(np.arange(len(shard.users), dtype=np.int64), np.diff(shard.starts))
    words = ids[shard.words]
    keys = (photos << 32 | words)[words >= 0]
    if not window:
        keys.sort()
    starts = np.cumsum(np.bincount((keys >> 32) + 1, minlength=len(shard.users) + 1))
    words = keys.astype(np.int32)
    bounds = np.cumsum(np.bincount(words + 1, minlength=size + 1))
    voters = np.where(user_filter and not window, shard.users, ANYONE).astype(np.int32)
    spans, votes = np.empty((len(words), 3), np.int32), np.zeros(size, np.int64)
    _list_spans(words, starts, voters, window, bounds.copy(), spans, votes)
    most = np.minimum(votes, size - np.arange(size))

    def count(rows: tuple[int, int]) -> PairBlock:
        first, end = rows
        own = Votes(first, bounds[first : end + 1], spans, words)
        return sum_rows(own, size, int(most[first:end].sum()))

    return in_order(count, cut(most, PAIRS_PER_BLOCK), threads)


@njit(nogil=True, cache=True)
def _list_spans(
    words: Integers,
    starts: Integers,
    voters: Integers,
    window: int,
    filled: Integers,
    spans: Integers,
    votes: Integers,
) -> None:
    for photo in range(len(voters)):
        for place in range(starts[photo], starts[photo + 1]):
            word, first, stop = words[place], place + 1, starts[photo + 1]
            if window:
                first, stop = max(place - window, starts[photo]), min(first + window, stop)
            span = filled[word]
            spans[span, 0], spans[span, 1], spans[span, 2] = first, stop, voters[photo]
            filled[word] += 1
            votes[word] += stop - first
