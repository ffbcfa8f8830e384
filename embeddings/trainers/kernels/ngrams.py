"""The n-gram buckets of a whole vocabulary, as `subwords.ngram_buckets` gives them for a word."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from embeddings.arrays import Floats, Integers
from embeddings.trainers.kernels.primitives import inlined, kernel, row_address
from embeddings.trainers.kernels.simd import add_from_row
from embeddings.trainers.rows import aligned_rows
from embeddings.vectors.table import FNV_OFFSET, FNV_PRIME


def input_rows(
    words: Sequence[str], has_ngrams: NDArray[np.bool_], min_n: int, max_n: int, buckets: int
) -> tuple[Integers, Integers]:
    """Return `starts` and `ids`, where word `w` has the rows `ids[starts[w]:starts[w + 1]]`.

    Rows are numbered as in fastText: the words first, then the buckets.
    """
    spellings = [f"<{word}>".encode() for word in words]
    text = np.frombuffer(b"".join(spellings), np.uint8)
    bounds = np.cumsum([0, *map(len, spellings)])
    return _input_rows(text, bounds, has_ngrams, min_n, max_n, buckets)


def mean_of_rows(matrix: Floats, starts: Integers, rows: Integers, words: Integers) -> Floats:
    """The mean of each of these words' rows, in float32. Both matrices are from `aligned_rows`."""
    means = aligned_rows(len(words), matrix.shape[1])
    stored = matrix.view(np.uint16) if matrix.dtype == np.float16 else matrix
    _add_means(means, stored, starts, rows, words)
    return means


@kernel
def _add_means(
    means: Floats, matrix: Floats, starts: Integers, rows: Integers, words: Integers
) -> None:
    for number, word in enumerate(words):
        share = np.float32(1 / (starts[word + 1] - starts[word]))
        for index in range(starts[word], starts[word + 1]):
            row = row_address(matrix, rows[index])
            add_from_row(row_address(means, number), matrix, row, share, means.strides[0])


@inlined
def _begins_character(byte: int) -> bool:
    return byte & 0xC0 != 0x80  # in UTF-8


@kernel
def _input_rows(
    text: Integers,
    bounds: Integers,
    has_ngrams: NDArray[np.bool_],
    min_n: int,
    max_n: int,
    buckets: int,
) -> tuple[Integers, Integers]:
    """Word `w`, in its brackets, is the bytes `text[bounds[w]:bounds[w + 1]]`."""
    words = len(bounds) - 1
    starts = np.zeros(words + 1, np.int64)
    ids = np.empty(words + len(text) * (max_n - min_n + 1), np.int32)
    used = 0
    for word in range(words):
        ids[used] = word
        used += 1
        begin, end = bounds[word], bounds[word + 1]
        for first in range(begin, end):
            if not has_ngrams[word] or not _begins_character(text[first]):
                continue
            digest = np.int64(FNV_OFFSET)
            length = 0
            for position in range(first, end):
                byte = np.int64(text[position])
                widened = byte if byte < 0x80 else byte | 0xFFFFFF00
                digest = ((digest ^ widened) * FNV_PRIME) & 0xFFFFFFFF
                if position + 1 < end and not _begins_character(text[position + 1]):
                    continue
                length += 1
                lone_bracket = length == 1 and first in (begin, end - 1)
                if length >= min_n and not lone_bracket:
                    ids[used] = words + digest % buckets
                    used += 1
                if length == max_n:
                    break
        starts[word + 1] = used
    return starts, ids[:used].copy()
