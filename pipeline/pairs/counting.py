"""Counting one shard's pairs, a row of the matrix at a time.

For word `a`, walk its photos in user order and count each later word `b` once per user. No user's
pairs are ever listed or sorted, so memory does not depend on how much one person uploads.
In running text, every `b` within the window counts, each time it is there.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from embeddings.arrays import Integers
from embeddings.trainers.counts import PairBlock
from pipeline.pairs.shards import Shard

PAIRS_PER_BLOCK = 1 << 20


def count_pairs(
    shard: Shard, ids: Integers, size: int, user_filter: bool, window: int = 0
) -> Iterator[PairBlock]:
    """Blocks in order of `a`. `ids` maps the shard's words to the vocabulary's, or to -1."""
    photos = np.repeat(np.arange(len(shard.users), dtype=np.int32), np.diff(shard.starts))
    words = ids[shard.words]
    keys = (photos.astype(np.int64) << 32 | words)[words >= 0]
    if not window:
        keys.sort()
    photos, words = (keys >> 32).astype(np.int32), keys.astype(np.int32)
    voters = shard.users[photos] if user_filter else photos
    places, place_starts = _places_by_word(words, size)

    first = 0
    while first < size:
        first, rows = _count_rows(
            words, photos, voters, places, place_starts, window, first, PAIRS_PER_BLOCK
        )
        yield PairBlock(*rows)


@njit(nogil=True, cache=True)
def _places_by_word(words: Integers, size: int) -> tuple[Integers, Integers]:
    starts = np.zeros(size + 1, np.int64)
    for word in words:
        starts[word + 1] += 1
    starts = np.cumsum(starts)
    places, filled = np.empty(len(words), np.int64), starts.copy()
    for place, word in enumerate(words):
        places[filled[word]] = place
        filled[word] += 1
    return places, starts


@njit(nogil=True, cache=True)
def _count_rows(
    words: Integers,
    photos: Integers,
    voters: Integers,
    places: Integers,
    place_starts: Integers,
    window: int,
    a: int,
    enough: int,
) -> tuple[int, Integers]:
    """Count rows from `a` on until there are `enough` pairs; return the next row and the pairs."""
    size = len(place_starts) - 1
    pairs = np.empty((3, enough + size), np.int32)
    counts, last_voter = np.zeros(size, np.int32), np.full(size, -1, np.int32)
    end = 0
    while a < size and end < enough:
        start = end
        for place in places[place_starts[a] : place_starts[a + 1]]:
            other, voter = place + 1, voters[place]
            stop = min(other + window, len(words)) if window else len(words)
            while window and other > max(place - window, 0) and photos[other - 1] == photos[place]:
                other -= 1
            while other < stop and photos[other] == photos[place]:
                b = words[other]
                if b > a if window else last_voter[b] != voter:
                    last_voter[b] = voter
                    if counts[b] == 0:
                        pairs[1, end] = b
                        end += 1
                    counts[b] += 1
                other += 1
        for index in range(start, end):
            b = pairs[1, index]
            pairs[0, index], pairs[2, index] = a, counts[b]
            counts[b], last_voter[b] = 0, -1
        a += 1
    return a, pairs[:, :end]
