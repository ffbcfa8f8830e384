"""A shard: some users' photos as sets of numbered words, with a ledger of what became of each.

The rows are sorted by user, and those that were kept are the shard's photos, in the same order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from embeddings.arrays import Integers
from pipeline.corpus.words import MAX_WORD_LENGTH, NOISE_WORD, STOP_WORDS, tag_words, title_words
from pipeline.pairs.partition import dictionary_encode, sorted_records

LEDGER = "ledger.parquet"

# All of PUNCTUATED_NOISE needs one of these, and only letters beyond ASCII need normalising.
NOT_PLAIN = r"[^\x00-\x7f]|[=@]|://|www\.|\.[a-z]|_\d"
# NOISE_WORD in the syntax of Arrow, which has no verbose mode; also numbers and the empty word.
NOISE = f"^(?:{''.join(NOISE_WORD.pattern.split())}|[0-9]*)$"
WORD_LISTS = pa.large_list(pa.large_string())
# A tag or title of two to four words is also kept whole, to show how people spell keywords.
PHRASE = r"^\pL+( \pL+){1,3}$"
MAX_WORDS_PER_PHOTO = 2000  # two million pairs; Flickr itself allows 75 tags


class Fate(IntEnum):
    """Whether a record was kept, or why it was not."""

    KEPT = 0
    REPEATED = 1
    REPEATED_WITHOUT_OWNER = 2
    OUTSIDE_SHARE = 3
    NO_WORDS = 4
    TOO_MANY_WORDS = 5


class Ledger(NamedTuple):
    """Records and users are 64-bit hashes."""

    record_hash: Integers
    user_hash: Integers
    fate: Integers

    def select(self, wanted: np.ndarray) -> "Ledger":
        """The rows where `wanted` is true."""
        return Ledger(self.record_hash[wanted], self.user_hash[wanted], self.fate[wanted])

    def save(self, folder: Path) -> None:
        """Add the ledger to a shard's folder."""
        pq.write_table(pa.table(self._asdict()), folder / LEDGER, use_dictionary=False)

    @classmethod
    def load(cls, folder: Path) -> "Ledger":
        """Read what `save` wrote."""
        table = pq.ParquetFile(folder / LEDGER).read()
        return cls(*(table[name].to_numpy() for name in cls._fields))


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


REASONS = {
    Fate.OUTSIDE_SHARE: "records outside the share",
    Fate.NO_WORDS: "records with no words",
    Fate.TOO_MANY_WORDS: f"records with over {MAX_WORDS_PER_PHOTO:,} words",
    Fate.REPEATED: "repeated photos",
    Fate.REPEATED_WITHOUT_OWNER: "repeated texts without an owner",
}


@dataclass(frozen=True)
class Shard:
    """Photo `p`, by `users[p]`, has `words[starts[p]:starts[p + 1]]`. Sorted by user."""

    users: Integers
    starts: Integers
    words: Integers
    spellings: pa.Array  # the text of each number in `words`; one with a space is a phrase

    @property
    def user_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.users, prepend=-1)))

    def users_per_word(self) -> Integers:
        """How many distinct users have used each word."""
        users = np.repeat(self.users, np.diff(self.starts))
        _, words = _distinct(users, self.words)
        return np.bincount(words, minlength=len(self.spellings))

    def select(self, wanted: np.ndarray) -> "Shard":
        """The photos where `wanted` is true, without the words that only the others have."""
        sizes = np.diff(self.starts)
        words = self.words[np.repeat(wanted, sizes)]
        in_use = np.bincount(words, minlength=len(self.spellings)) > 0
        new_numbers = (np.cumsum(in_use) - 1).astype(np.int32)
        starts = np.concatenate([[0], np.cumsum(sizes[wanted])])
        return Shard(self.users[wanted], starts, new_numbers[words], self.spellings.filter(in_use))

    def save(self, folder: Path) -> None:
        """Write the photos and the words to two Parquet files in a new folder."""
        folder.mkdir()
        photos = {
            "user": self.users,
            "words": pa.LargeListArray.from_arrays(self.starts, self.words),
        }
        pq.write_table(pa.table(photos), folder / "photos.parquet", use_dictionary=False)
        words = pa.table({"word": self.spellings, "users": self.users_per_word()})
        pq.write_table(words, folder / "words.parquet", use_dictionary=False)

    @classmethod
    def load(cls, folder: Path) -> "Shard":
        """Read a folder that `save` wrote."""
        photos = pq.ParquetFile(folder / "photos.parquet").read()
        words = photos["words"].combine_chunks()
        spellings = pq.ParquetFile(folder / "words.parquet").read()["word"].combine_chunks()
        users = photos["user"].to_numpy()
        return cls(users, words.offsets.to_numpy(), words.values.to_numpy(), spellings)


def make_shard(path: Path, share: float, running_text: bool) -> tuple[Shard, Ledger]:
    """Split the records in one of the files of `partition` into words, each photo once."""
    records = sorted_records(path)
    fates = np.full(len(records), Fate.KEPT, np.int8)
    if share < 1:
        # It is a 64-bit hash of the record, so the sample is the same in every run.
        fates[records["sample_hash"].to_numpy() >= share * 2**64] = Fate.OUTSIDE_SHARE
    repeated = records["repeat"].to_numpy()
    fates[repeated] = Fate.REPEATED_WITHOUT_OWNER
    fates[repeated & records["owned"].to_numpy()] = Fate.REPEATED
    ledger = Ledger(records["record_hash"].to_numpy(), records["user_hash"].to_numpy(), fates)

    wanted = fates == Fate.KEPT
    records = records.filter(wanted)
    shard, fates[wanted] = tokenise_in_order(records) if running_text else tokenise(records)
    return shard, ledger


def tokenise(photos: pa.Table) -> tuple[Shard, Integers]:
    """Turn each photo, sorted by user, into one set of words. Also returns each one's `Fate`."""
    tags = pc.list_flatten(photos["tags"])
    photo_of_tag = pc.list_parent_indices(photos["tags"]).to_numpy()
    parts = [split_texts(photos["title"], title_words), _phrases(photos["title"])]
    for tokens in (split_texts(tags, tag_words), _phrases(tags)):
        parts.append(tokens._replace(rows=photo_of_tag[tokens.rows]))

    # Each part numbers its words separately, so give each spelling one number.
    numbers, spellings = dictionary_encode(pa.chunked_array([part.spellings for part in parts]))
    offsets = np.cumsum([0, *(len(part.spellings) for part in parts)])
    words = np.concatenate([part.words + offsets[number] for number, part in enumerate(parts)])
    photo_of_word, words = _distinct(np.concatenate([part.rows for part in parts]), numbers[words])

    is_word = ~pc.match_substring(spellings, " ").to_numpy(zero_copy_only=False)
    sizes = np.bincount(photo_of_word[is_word[words]], minlength=len(photos))
    fates = np.where(sizes == 0, Fate.NO_WORDS, Fate.KEPT)
    fates[sizes > MAX_WORDS_PER_PHOTO] = Fate.TOO_MANY_WORDS
    kept = fates == Fate.KEPT
    sizes = np.bincount(photo_of_word, minlength=len(photos))
    starts = np.concatenate([[0], np.cumsum(sizes[kept])])
    users = photos["user"].to_numpy()[kept]
    return Shard(users, starts, words[kept[photo_of_word]], spellings), fates


def _phrases(texts: pa.ChunkedArray) -> Tokens:
    """The texts that are phrases, each as one word that holds spaces."""
    is_phrase = pc.match_substring_regex(texts, PHRASE).fill_null(False)
    spellings = pc.utf8_lower(texts.filter(is_phrase)).cast(pa.large_string()).combine_chunks()
    return Tokens(np.flatnonzero(is_phrase.to_numpy()), np.arange(len(spellings)), spellings)


def tokenise_in_order(paragraphs: pa.Table) -> tuple[Shard, Integers]:
    """Turn each paragraph into a sequence of words. Each paragraph is its own user."""
    rows, words, spellings = split_texts(paragraphs["title"], title_words)
    numbers, spellings = dictionary_encode(pa.chunked_array([spellings]))
    sizes = np.bincount(rows, minlength=len(paragraphs))
    fates = np.where(sizes == 0, Fate.NO_WORDS, Fate.KEPT)
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    users = np.arange(len(starts) - 1, dtype=np.int32)
    return Shard(users, starts, numbers[words], spellings), fates


def _distinct(first: Integers, second: Integers) -> tuple[Integers, Integers]:
    """The distinct pairs of two columns, in order."""
    # With `first` in the high 32 bits and `second` in the low ones, one sort orders both.
    keys = np.sort(first.astype(np.int64) << 32 | second)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return keys >> 32, keys.astype(np.int32)
