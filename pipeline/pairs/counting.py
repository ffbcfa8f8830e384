"""Counting one shard's pairs, a row of the matrix at a time.

For word `a`, walk its photos in user order and count each later word `b` once per user. No user's
pairs are ever listed or sorted. In running text, every `b` within the window counts, each time.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from embeddings.arrays import Integers
from embeddings.trainers.counts import PairBlock
from pipeline.engine.threads import map_in_order
from pipeline.pairs.rows import ANY_USER, SparseRows, group_bounds, row_ranges, sum_rows
from pipeline.pairs.shards import Shard

PAIRS_PER_BLOCK = 1 << 19


def count_pairs(
    shard: Shard, ids: Integers, size: int, user_filter: bool, window: int = 0, threads: int = 1
) -> Iterator[PairBlock]:
    """The shard's counts, in sorted blocks.

    `ids` maps the shard's words to those of a vocabulary of `size` words, or to -1.
    `window` is 0 for photos, where every two words make a pair.
    """
    words, starts = _vocabulary_words(shard, ids, sort=not window)
    if user_filter and not window:
        users = shard.users.astype(np.int32)
    else:
        users = np.full(len(shard.users), ANY_USER, np.int32)

    bounds = group_bounds(words, size)
    spans = np.empty((len(words), 3), np.int32)
    entries = np.zeros(size, np.int64)
    _list_spans(words, starts, users, window, bounds.copy(), spans, entries)
    # A row has no more cells than entries, nor than columns right of the diagonal.
    max_cells = np.minimum(entries, size - np.arange(size))

    def count(row_range: tuple[int, int]) -> PairBlock:
        start, stop = row_range
        rows = SparseRows(start, bounds[start : stop + 1], spans, columns=words)
        return sum_rows(rows, size, int(max_cells[start:stop].sum()))

    return map_in_order(count, row_ranges(max_cells, PAIRS_PER_BLOCK), threads)


def _vocabulary_words(shard: Shard, ids: Integers, sort: bool) -> tuple[Integers, Integers]:
    """The shard's `words` and `starts` with vocabulary ids only, sorted per photo if `sort`."""
    photo_count = len(shard.users)
    photos = np.repeat(np.arange(photo_count, dtype=np.int64), np.diff(shard.starts))
    words = ids[shard.words]
    # The photo goes in the high 32 bits and the word in the low ones, so one sort orders both.
    keys = (photos << 32 | words)[words >= 0]
    if sort:
        keys.sort()
    return keys.astype(np.int32), group_bounds(keys >> 32, photo_count)


@njit(nogil=True, cache=True)
def _list_spans(
    words: Integers,
    starts: Integers,
    users: Integers,
    window: int,
    next_span: Integers,
    spans: Integers,
    entries: Integers,
) -> None:
    """For each use of a word, add to that word's row the span of `words` that it pairs with.

    The word at position i, in a photo that covers the positions [begin, end), gets the span

        [i + 1, end)                                        without a window
        [max(i - window, begin), min(i + window + 1, end))  with one

        words      (uses,)        vocabulary ids, photo after photo
        starts     (photos + 1,)  where each photo begins in `words`
        users      (photos,)
        next_span  (size + 1,)    each word's next free row of `spans`; advanced here
        spans      (uses, 3)      output: start, stop and user, grouped by word
        entries    (size,)        output: the total length of each word's spans
    """
    for photo in range(len(users)):
        begin = starts[photo]
        end = starts[photo + 1]
        for position in range(begin, end):
            if window:
                start = max(position - window, begin)
                stop = min(position + window + 1, end)
            else:
                start = position + 1
                stop = end
            word = words[position]
            span = next_span[word]
            spans[span, 0] = start
            spans[span, 1] = stop
            spans[span, 2] = users[photo]
            next_span[word] += 1
            entries[word] += stop - start
