"""A shard: the photos of some users, as sets of numbered words; or paragraphs, as sequences."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from embeddings.arrays import Integers
from pipeline.corpus.words import tag_words, title_words
from pipeline.pairs.partition import encoded
from pipeline.pairs.splitting import split_texts

MAX_WORDS_PER_PHOTO = 2000  # two million pairs; Flickr itself allows 75 tags


@dataclass(frozen=True)
class Shard:
    """Photo `p`, by `users[p]`, has `words[starts[p]:starts[p + 1]]`. Sorted by user."""

    users: Integers
    starts: Integers
    words: Integers
    spellings: pa.Array

    @property
    def user_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.users, prepend=-1)))

    def users_per_word(self) -> Integers:
        users = np.repeat(self.users, np.diff(self.starts))
        return np.bincount(_distinct(users, self.words)[1], minlength=len(self.spellings))

    def save(self, folder: Path) -> None:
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
        photos = pq.ParquetFile(folder / "photos.parquet").read()
        words = photos["words"].combine_chunks()
        spellings = pq.ParquetFile(folder / "words.parquet").read()["word"].combine_chunks()
        users = photos["user"].to_numpy()
        return cls(users, words.offsets.to_numpy(), words.values.to_numpy(), spellings)


def tokenise(photos: pa.Table, dropped: Counter[str]) -> Shard:
    """`photos` are sorted by user."""
    titled, in_titles, of_titles = split_texts(photos["title"], title_words)
    tagged, in_tags, of_tags = split_texts(pc.list_flatten(photos["tags"]), tag_words)
    tagged = pc.list_parent_indices(photos["tags"]).to_numpy()[tagged]
    numbers, spellings = encoded(pa.chunked_array([of_titles, of_tags]))
    words = numbers[np.concatenate([in_titles, in_tags + len(of_titles)])]
    on_photo, words = _distinct(np.concatenate([titled, tagged]), words)

    sizes = np.bincount(on_photo, minlength=len(photos))
    dropped["records with no words"] += int((sizes == 0).sum())
    too_long = sizes > MAX_WORDS_PER_PHOTO
    dropped[f"records with over {MAX_WORDS_PER_PHOTO:,} words"] += int(too_long.sum())
    kept = (sizes > 0) & ~too_long
    starts = np.concatenate([[0], np.cumsum(sizes[kept])])
    return Shard(photos["user"].to_numpy()[kept], starts, words[kept[on_photo]], spellings)


def tokenise_in_order(paragraphs: pa.Table, dropped: Counter[str]) -> Shard:
    """Each paragraph is its own user."""
    rows, words, spellings = split_texts(paragraphs["title"], title_words)
    numbers, spellings = encoded(pa.chunked_array([spellings]))
    sizes = np.bincount(rows, minlength=len(paragraphs))
    dropped["records with no words"] += int((sizes == 0).sum())
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    users = np.arange(len(starts) - 1, dtype=np.int32)
    return Shard(users, starts, numbers[words], spellings)


def _distinct(first: Integers, second: Integers) -> tuple[Integers, Integers]:
    """The distinct pairs of two columns, in order."""
    keys = np.sort(first.astype(np.int64) << 32 | second)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return keys >> 32, keys.astype(np.int32)
