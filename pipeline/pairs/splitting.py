"""`title_words` and `tag_words` for whole columns: in Arrow where the text is plain, as most is."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embeddings.arrays import Integers
from pipeline.corpus.words import MAX_WORD_LENGTH, NOISE_WORD, STOP_WORDS
from pipeline.pairs.partition import dictionary_encode

# All of PUNCTUATED_NOISE needs one of these, and only letters beyond ASCII need normalising.
NOT_PLAIN = r"[^\x00-\x7f]|[=@]|://|www\.|\.[a-z]|_\d"
# NOISE_WORD in the syntax of Arrow, which has no verbose mode; also numbers and the empty word.
NOISE = f"^(?:{''.join(NOISE_WORD.pattern.split())}|[0-9]*)$"
WORD_LISTS = pa.large_list(pa.large_string())


class Tokens(NamedTuple):
    """Every word of a column of texts, in order."""

    rows: Integers  # (words,): the row of each word's text
    words: Integers  # (words,): each word's position in `spellings`
    spellings: pa.Array  # may hold a spelling more than once


def split_texts(texts: pa.ChunkedArray, split: Callable[[str], list[str]]) -> Tokens:
    """The words that `split` would give for each text. A repeated text is split only once."""
    text_numbers, distinct = dictionary_encode(texts.fill_null(""))
    lower = pc.ascii_lower(distinct)
    needs_python = pc.match_substring_regex(lower, NOT_PLAIN)
    plain_offsets, plain_words, plain_spellings = _split_plain(
        lower.filter(pc.invert(needs_python))
    )
    others = pa.array(map(split, distinct.filter(needs_python).to_pylist()), WORD_LISTS)
    other_spellings = others.flatten()

    # One list of words for each distinct text: first the plain texts, then the others.
    other_offsets = plain_offsets[-1] + others.offsets.to_numpy()[1:]
    other_words = len(plain_spellings) + np.arange(len(other_spellings))
    word_lists = pa.LargeListArray.from_arrays(
        np.concatenate([plain_offsets, other_offsets]),
        np.concatenate([plain_words, other_words]).astype(np.int32),
    )

    text_of_list = np.argsort(needs_python.to_numpy(zero_copy_only=False), kind="stable")
    list_of_text = np.argsort(text_of_list)  # the inverse permutation
    words_by_row = word_lists.take(list_of_text[text_numbers])
    return Tokens(
        rows=pc.list_parent_indices(words_by_row).to_numpy(),
        words=words_by_row.flatten().to_numpy(),
        spellings=pa.concat_arrays([plain_spellings, other_spellings]),
    )


def _split_plain(texts: pa.Array) -> tuple[Integers, Integers, pa.Array]:
    """Split lower-case ASCII texts. Text `t` has `spellings[words[offsets[t]:offsets[t + 1]]]`."""
    spaced = pc.replace_substring_regex(texts, "[^a-z0-9 ]+", " ")
    word_lists = pc.split_pattern(spaced, " ")
    words, spellings = dictionary_encode(pa.chunked_array([word_lists.flatten()]))
    kept = _is_descriptive(spellings)[words]
    offsets = np.concatenate([[0], np.cumsum(kept)])[word_lists.offsets.to_numpy()]
    return offsets, words[kept], spellings


def _is_descriptive(words: pa.Array) -> Integers:
    """For each word, whether it is neither a stop word, nor too long, nor noise."""
    is_stop = pc.is_in(words, pa.array(STOP_WORDS, pa.large_string()))
    is_long = pc.greater(pc.binary_length(words), MAX_WORD_LENGTH)
    is_noise = pc.or_(pc.or_(is_stop, is_long), pc.match_substring_regex(words, NOISE))
    return ~is_noise.to_numpy(zero_copy_only=False)
