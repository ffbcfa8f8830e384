"""A shard: the photos of some users, as sets of numbered words; or paragraphs, as sequences."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from embeddings.arrays import Integers
from pipeline.corpus.words import tag_words, title_words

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
        pq.write_table(pa.table(photos), folder / "photos.parquet")
        words = pa.table({"word": self.spellings, "users": self.users_per_word()})
        pq.write_table(words, folder / "words.parquet")

    @classmethod
    def load(cls, folder: Path) -> "Shard":
        photos = pq.ParquetFile(folder / "photos.parquet").read()
        words = photos["words"].combine_chunks()
        spellings = pq.ParquetFile(folder / "words.parquet").read()["word"].combine_chunks()
        users = photos["user"].to_numpy()
        return cls(users, words.offsets.to_numpy(), words.values.to_numpy(), spellings)


def tokenise(photos: pa.Table, dropped: Counter[str]) -> Shard:
    numbers: defaultdict[str, int] = defaultdict(lambda: len(numbers))
    users = photos["user"].combine_chunks().dictionary_encode().indices.to_numpy()
    by_user = np.argsort(users, kind="stable")
    place = np.argsort(by_user)

    titled, in_titles = _number_words(photos["title"].fill_null(""), title_words, numbers)
    tagged, in_tags = _number_words(pc.list_flatten(photos["tags"]), tag_words, numbers)
    tagged = pc.list_parent_indices(photos["tags"]).to_numpy()[tagged]
    on_photo, words = _distinct(
        place[np.concatenate([titled, tagged])], np.concatenate([in_titles, in_tags])
    )

    sizes = np.bincount(on_photo, minlength=len(photos))
    dropped["records with no words"] += int((sizes == 0).sum())
    too_long = sizes > MAX_WORDS_PER_PHOTO
    dropped[f"records with over {MAX_WORDS_PER_PHOTO:,} words"] += int(too_long.sum())
    kept = (sizes > 0) & ~too_long
    starts = np.concatenate([[0], np.cumsum(sizes[kept])])
    spellings = pa.array(list(numbers), pa.string())
    return Shard(users[by_user][kept], starts, words[kept[on_photo]], spellings)


def tokenise_in_order(paragraphs: pa.Table, dropped: Counter[str]) -> Shard:
    """Each paragraph is its own user."""
    numbers: defaultdict[str, int] = defaultdict(lambda: len(numbers))
    rows, words = _number_words(paragraphs["title"].fill_null(""), title_words, numbers)
    sizes = np.bincount(rows, minlength=len(paragraphs))
    dropped["records with no words"] += int((sizes == 0).sum())
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    users = np.arange(len(starts) - 1, dtype=np.int32)
    return Shard(users, starts, words, pa.array(list(numbers), pa.string()))


def _number_words(
    texts: pa.ChunkedArray, split: Callable[[str], list[str]], numbers: defaultdict[str, int]
) -> tuple[Integers, Integers]:
    """For every word, the position of its text and its number. A repeated text is split once."""
    encoded = texts.cast(pa.large_string()).combine_chunks().dictionary_encode()
    distinct = ([numbers[word] for word in split(text)] for text in encoded.dictionary.to_pylist())
    words = pa.array(distinct, pa.large_list(pa.int32())).take(encoded.indices)
    return pc.list_parent_indices(words).to_numpy(), words.flatten().to_numpy()


def _distinct(first: Integers, second: Integers) -> tuple[Integers, Integers]:
    """The distinct pairs of two columns, in order."""
    keys = np.sort(first.astype(np.int64) << 32 | second)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return keys >> 32, keys.astype(np.int32)
