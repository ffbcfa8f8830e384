"""`title_words` and `tag_words` for whole columns: in Arrow where the text is plain, as most is."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embeddings.arrays import Integers
from pipeline.corpus.words import MAX_WORD_LENGTH, NOISE_WORD, STOP_WORDS
from pipeline.pairs.partition import encoded

# All of PUNCTUATED_NOISE needs one of these, and only letters beyond ASCII need normalising.
NOT_PLAIN = r"[^\x00-\x7f]|[=@]|://|www\.|\.[a-z]|_\d"
NOISE = f"^(?:{''.join(NOISE_WORD.pattern.split())}|[0-9]*)$"
WORDS = pa.large_list(pa.large_string())


def split_texts(
    texts: pa.ChunkedArray, split: Callable[[str], list[str]]
) -> tuple[Integers, Integers, pa.Array]:
    """For every word, the position of its text and its number; and each number's spelling.

    A repeated text is split once. Spellings may repeat.
    """
    places, distinct = encoded(texts.fill_null(""))
    lower = pc.ascii_lower(distinct)
    is_odd = pc.match_substring_regex(lower, NOT_PLAIN)
    odd = pa.array(map(split, distinct.filter(is_odd).to_pylist()), WORDS)
    spaced = pc.replace_substring_regex(lower.filter(pc.invert(is_odd)), "[^a-z0-9 ]+", " ")
    plain = pc.split_pattern(spaced, " ")

    numbers, spellings = encoded(pa.chunked_array([plain.flatten()]))
    kept = _is_descriptive(spellings)[numbers]
    ends = np.concatenate([[0], np.cumsum(kept)])[plain.offsets.to_numpy()]
    ends = np.concatenate([ends, ends[-1] + odd.offsets.to_numpy()[1:]])
    numbers = np.concatenate([numbers[kept], len(spellings) + np.arange(len(odd.flatten()))])
    rows = np.argsort(np.argsort(is_odd.to_numpy(zero_copy_only=False), kind="stable"))
    words = pa.LargeListArray.from_arrays(ends, numbers.astype(np.int32)).take(rows[places])
    spellings = pa.concat_arrays([spellings, odd.flatten()])
    return pc.list_parent_indices(words).to_numpy(), words.flatten().to_numpy(), spellings


def _is_descriptive(words: pa.Array) -> Integers:
    is_stop = pc.is_in(words, pa.array(STOP_WORDS, pa.large_string()))
    is_long = pc.greater(pc.binary_length(words), MAX_WORD_LENGTH)
    is_noise = pc.or_(pc.or_(is_stop, is_long), pc.match_substring_regex(words, NOISE))
    return ~is_noise.to_numpy(zero_copy_only=False)
