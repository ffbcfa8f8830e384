"""The keywords of a corpus: how they are spelled, how many use them, and which go together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from pipeline.classes.wordnet import WordNet
from pipeline.corpus.words import STOP_WORDS, joined, split_words
from pipeline.pairs.files import StoredPairs
from zsl.arrays import Floats, Integers
from zsl.datasets.npz import FORMAT_VERSION, read_npz

MAX_KEYWORDS = 4000
# Flickr's API joins the words of every tag, so that only a few titles show the spaces.
MIN_SPACED_SHARE = 0.002


class Keyword(NamedTuple):
    """A word or a phrase that may be suggested."""

    text: str
    users: int
    words: tuple[int, ...]  # the counted words that it consists of, by id


@dataclass(frozen=True)
class Vocabulary:
    """All that suggesting keywords needs of a corpus. The most used keyword comes first."""

    words: list[str]
    users: Integers
    pairs: Integers  # (keywords, keywords): the users of both, or 0 if they are too few
    vectors: Floats  # from the text side of `model`
    model: str

    def save(self, path: Path) -> None:
        """Write one .npz file."""
        first, second = np.nonzero(np.triu(self.pairs))
        np.savez_compressed(
            path,
            format_version=FORMAT_VERSION,
            words=self.words,
            users=self.users,
            pairs=np.stack([first, second, self.pairs[first, second]], axis=1).astype(np.int32),
            vectors=self.vectors.astype(np.float16),
            model=self.model,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        arrays = read_npz(path, "words", "users", "pairs", "vectors", "model")
        words = arrays["words"].tolist()
        first, second, counts = arrays["pairs"].T
        pairs = np.zeros((len(words), len(words)), np.int32)
        pairs[first, second] = pairs[second, first] = counts
        vectors = arrays["vectors"].astype(np.float32)
        return cls(words, arrays["users"], pairs, vectors, str(arrays["model"]))


def choose_keywords(counts: StoredPairs, wordnet: WordNet) -> list[Keyword]:
    """The most used words and phrases, each spelled in one way."""
    ids = {word: number for number, word in enumerate(counts.words)}
    users = counts.users.tolist()
    phrases: dict[str, Keyword] = {}  # by their joined spelling
    in_a_phrase = [0] * len(users)  # each word's users in its most used phrase
    for text, count in counts.phrases():
        key = joined(text)
        parts = split_words(text)
        if key in phrases or parts[0] in STOP_WORDS or parts[-1] in STOP_WORDS:
            continue
        if key in ids and users[ids[key]] >= count:
            # A few users of `sun set` do not change how `sunset` is spelled.
            is_a_word = key in wordnet.lemmas_spelled(key)
            if not is_a_word and count >= MIN_SPACED_SHARE * users[ids[key]]:
                phrases[key] = Keyword(text, users[ids[key]], (ids[key],))
        elif all(part in ids or part in STOP_WORDS for part in parts):
            phrases[key] = Keyword(text, count, tuple(ids[part] for part in parts if part in ids))
            for number in phrases[key].words:
                in_a_phrase[number] = max(in_a_phrase[number], count)

    keywords = list(phrases.values())
    for word, number in ids.items():
        alone = users[number] - in_a_phrase[number]  # `francisco` is no keyword of its own
        if word not in phrases and alone >= counts.min_users:
            keywords.append(Keyword(word, alone, (number,)))
    keywords.sort(key=lambda keyword: (-keyword.users, keyword.text))
    return keywords[:MAX_KEYWORDS]


def pairs_between(keywords: Sequence[Keyword], counts: StoredPairs) -> Integers:
    """How many use each two keywords together. A phrase gets the least of its words' counts."""
    words = sorted({word for keyword in keywords for word in keyword.words})
    place = np.full(len(counts.words), -1)
    place[words] = np.arange(len(words))
    between_words = np.zeros((len(words), len(words)), np.int32)
    for a, b, count in counts.blocks():
        kept = (place[a] >= 0) & (place[b] >= 0) & (count >= counts.min_users)
        between_words[place[a[kept]], place[b[kept]]] = count[kept]
    between_words += between_words.T

    groups = [place[list(keyword.words)] for keyword in keywords]
    with_words = np.array([between_words[group].min(axis=0) for group in groups])
    with_keywords = np.ascontiguousarray(with_words.T)
    pairs = np.array([with_keywords[group].min(axis=0) for group in groups])
    users = np.array([keyword.users for keyword in keywords], np.int32)
    return np.minimum(pairs, np.minimum.outer(users, users))
