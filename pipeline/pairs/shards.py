"""A shard: the photos of some users, as sets of numbered words; or paragraphs, as sequences."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from embeddings.arrays import Integers
from pipeline.corpus.words import tag_words, title_words
from pipeline.pairs.ledger import Fate, Ledger
from pipeline.pairs.partition import dictionary_encode, sorted_records
from pipeline.pairs.splitting import split_texts

MAX_WORDS_PER_PHOTO = 2000  # two million pairs; Flickr itself allows 75 tags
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
    spellings: pa.Array  # the text of each number in `words`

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
    titles = split_texts(photos["title"], title_words)
    tags = split_texts(pc.list_flatten(photos["tags"]), tag_words)
    photo_of_tag = pc.list_parent_indices(photos["tags"]).to_numpy()
    photo_of_word = np.concatenate([titles.rows, photo_of_tag[tags.rows]])

    # Titles and tags number their words separately, so give each spelling one number.
    numbers, spellings = dictionary_encode(pa.chunked_array([titles.spellings, tags.spellings]))
    words = numbers[np.concatenate([titles.words, tags.words + len(titles.spellings)])]
    photo_of_word, words = _distinct(photo_of_word, words)

    sizes = np.bincount(photo_of_word, minlength=len(photos))
    fates = np.where(sizes == 0, Fate.NO_WORDS, Fate.KEPT)
    fates[sizes > MAX_WORDS_PER_PHOTO] = Fate.TOO_MANY_WORDS
    kept = fates == Fate.KEPT
    starts = np.concatenate([[0], np.cumsum(sizes[kept])])
    users = photos["user"].to_numpy()[kept]
    return Shard(users, starts, words[kept[photo_of_word]], spellings), fates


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
