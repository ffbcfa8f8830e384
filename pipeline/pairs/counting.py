"""Adding up a sparse matrix of pair counts one row at a time: within a shard, and across shards.

For word `a`, walk its photos in user order and count each later word `b` once per user. No user's
pairs are ever listed or sorted. In running text, every `b` within the window counts, each time.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from embeddings.arrays import Integers
from embeddings.trainers.counts import PairBlock
from pipeline.pairs.shards import Shard

ANY_USER = -1  # in place of a user: the entries count however often they repeat
PAIRS_PER_BLOCK = 1 << 19


class SparseRows(NamedTuple):
    """Consecutive rows of a matrix, whose entries for the same cell are not yet added up.

    A row is a list of spans. A span is a slice of `columns` that comes from one user, who counts
    once for each cell. Within a row, one user's spans are next to each other.
    """

    first_row: int
    bounds: Integers  # (rows + 1,): row `first_row + r` has `spans[bounds[r]:bounds[r + 1]]`
    spans: Integers  # (spans, 3): start, stop and user
    columns: Integers  # (entries,)
    amounts: Integers | None = None  # (entries,); without it, each entry adds 1


def sum_rows(rows: SparseRows, size: int, max_cells: int) -> PairBlock:
    """The summed cells right of the diagonal, sorted, in a matrix with `size` columns."""
    out = PairBlock(
        np.empty(max_cells, np.int32), np.empty(max_cells, np.int32), np.empty(max_cells, np.int64)
    )
    written = _sum_rows(
        rows.first_row,
        rows.bounds,
        rows.spans,
        rows.columns,
        rows.amounts,
        totals=np.zeros(size, np.int64),
        last_user=np.full(size, ANY_USER, np.int32),
        column_bits=np.zeros(size // 64 + 1, np.uint64),
        group_bits=np.zeros(size // 4096 + 1, np.uint64),
        out=out,
    )
    a, b, counts = out
    return PairBlock(a[:written], b[:written], counts[:written])


def row_ranges(sizes: Integers, limit: int) -> list[tuple[int, int]]:
    """Split rows into consecutive (start, stop) ranges whose sizes add up to about `limit`."""
    size_before_row = np.cumsum(sizes) - sizes
    range_of_row = size_before_row // limit
    starts = np.flatnonzero(np.diff(range_of_row)) + 1
    return list(pairwise([0, *starts.tolist(), len(sizes)]))


def group_bounds(groups: Integers, count: int) -> Integers:
    """Once items are sorted by their `groups`, group `g` is at `bounds[g]:bounds[g + 1]`."""
    return np.cumsum(np.bincount(groups + 1, minlength=count + 1))


@njit(nogil=True, cache=True)
def _sum_rows(
    first_row: int,
    bounds: Integers,
    spans: Integers,
    columns: Integers,
    amounts: Integers | None,
    totals: Integers,
    last_user: Integers,
    column_bits: NDArray[np.uint64],
    group_bits: NDArray[np.uint64],
    out: PairBlock,
) -> int:
    """Write the cells (a, b, count) with b > a to `out`, sorted, and return how many there are.

        count(a, b) = the sum of amounts[i] over the entries i of row a with columns[i] = b,
                      taking only the first such entry of each user other than ANY_USER

    The input is as in `SparseRows`: bounds (rows + 1,), spans (spans, 3), and columns and
    amounts (entries,). `out` is three arrays (max_cells,). The others hold the current row:

        totals       (size,)              the count so far in each column
        last_user    (size,)              who last added to each column
        column_bits  (size // 64 + 1,)    a bit for each column in use, in groups of 64
        group_bits   (size // 4096 + 1,)  a bit for each group in use

    The bits give the columns in order, without sorting them or scanning the whole row.
    """
    out_a, out_b, out_counts = out
    # Unsigned indices spare numba's check for negative ones, and need unsigned constants.
    one = np.uint64(1)
    log2_64 = np.uint64(6)
    low_bits = np.uint64(63)
    written = 0
    for row in range(len(bounds) - 1):
        if bounds[row] == bounds[row + 1]:
            continue
        a = first_row + row

        # Add up the row's entries.
        for span in range(bounds[row], bounds[row + 1]):
            user = spans[span, 2]
            for entry in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1])):
                if columns[entry] > a:
                    b = np.uint64(columns[entry])
                    amount = 1 if amounts is None else amounts[entry]
                    # `|` and an unconditional addition keep unpredictable branches out.
                    is_new = (user == ANY_USER) | (last_user[b] != user)
                    totals[b] += amount if is_new else 0
                    last_user[b] = user
                    group = b >> log2_64
                    column_bits[group] |= one << (b & low_bits)
                    group_bits[group >> log2_64] |= one << (group & low_bits)

        # Write out the columns in use, and clear them for the next row.
        for index in range(a // 4096, len(group_bits)):
            while group_bits[index]:
                used_group = index * 64 + np.int64(trailing_zeros(group_bits[index]))
                group_bits[index] &= group_bits[index] - one  # clears the lowest bit
                bits = column_bits[used_group]
                column_bits[used_group] = 0
                while bits:
                    column = used_group * 64 + np.int64(trailing_zeros(bits))
                    bits &= bits - one
                    count = totals[column]
                    out_a[written] = a
                    out_b[written] = column
                    out_counts[written] = count
                    written += 1
                    totals[column] = 0
                    last_user[column] = ANY_USER
    return written


def count_pairs(
    shard: Shard, ids: Integers, size: int, user_filter: bool, window: int = 0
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

    for start, stop in row_ranges(max_cells, PAIRS_PER_BLOCK):
        rows = SparseRows(start, bounds[start : stop + 1], spans, columns=words)
        yield sum_rows(rows, size, int(max_cells[start:stop].sum()))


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
