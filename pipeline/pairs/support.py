"""How many users stand behind a name or a class, according to pair counts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow.parquet as pq

from embeddings.recipes.lexicon import Phrase
from pipeline.classes.descriptions import class_text
from pipeline.pairs.files import VOCABULARY, StoredPairs
from pipeline.store.artifact import Artifact

WordPair = tuple[str, str]  # in alphabetical order
MAX_WORDS = 20  # of a longer name, only the first are looked up; its pairs grow as the square


@dataclass(frozen=True)
class NameSupport:
    """The users of one name, in the two ways that it can be written on a photo."""

    as_tag: int  # who wrote it as one word, such as `ivorygull`
    as_words: int  # who put its words on one photo

    @property
    def users(self) -> int:
        """The larger of the two. Their sum would count twice those who wrote both."""
        return max(self.as_tag, self.as_words)


def name_support(pairs: Artifact, names: Sequence[Phrase]) -> list[NameSupport]:
    """Look up each name's users in a pairs artifact, which is read once."""
    vocabulary = pq.ParquetFile(pairs.files(VOCABULARY)[0]).read()
    words = vocabulary["word"].to_pylist()
    users = dict(zip(words, vocabulary["users"].to_pylist(), strict=True))
    wanted: set[WordPair] = set()
    for name in names:
        if all(word in users for word in name.words):
            wanted.update(_word_pairs(name))
    counts = _pair_counts(pairs, words, wanted)
    return [_support(name, users, counts) for name in names]


def _support(name: Phrase, users: Mapping[str, int], counts: Mapping[WordPair, int]) -> NameSupport:
    # Pairs that were counted per photo, or in running text, can outnumber their words' users.
    limits = [users.get(word, 0) for word in name.words]
    limits += [counts.get(pair, 0) for pair in _word_pairs(name)]
    return NameSupport(as_tag=users.get(name.joined, 0), as_words=min(limits))


def _word_pairs(name: Phrase) -> list[WordPair]:
    return list(combinations(sorted(set(name.words[:MAX_WORDS])), 2))


def _pair_counts(
    pairs: Artifact, words: Sequence[str], wanted: Collection[WordPair]
) -> dict[WordPair, int]:
    """The counts of those wanted pairs that occur. `words` is the vocabulary."""
    if not wanted:
        return {}
    ids = {word: number for number, word in enumerate(words)}
    pair_of_key = {}  # a key is the pair's position in a square matrix of all words
    for pair in wanted:
        a, b = sorted(ids[word] for word in pair)
        pair_of_key[a * len(words) + b] = pair
    wanted_keys = np.array(list(pair_of_key), np.int64)

    counts = {}
    for block in StoredPairs(pairs).blocks():
        keys = block.a.astype(np.int64) * len(words) + block.b
        for row in np.flatnonzero(np.isin(keys, wanted_keys)):
            counts[pair_of_key[int(keys[row])]] = int(block.counts[row])
    return counts


@dataclass(frozen=True)
class ClassSupport:
    """The users of each of a class's synonyms."""

    synonyms: dict[str, NameSupport]

    @property
    def users(self) -> int:
        """The users of the most used synonym. The counts cannot tell who used several."""
        return max((support.users for support in self.synonyms.values()), default=0)

    @property
    def most_used(self) -> str | None:
        """The synonym that has the most users, if any has one."""
        if not self.users:
            return None
        return max(self.synonyms, key=lambda name: self.synonyms[name].users)


def class_support(pairs: Artifact, classes: Sequence[Sequence[str]]) -> list[ClassSupport]:
    """Look up classes, each given as its synonyms, by the spellings that prototypes use."""
    texts = [class_text(synonyms) for synonyms in classes]
    names = [phrase for text in texts for phrase in text.synonyms]
    support_of = dict(zip(names, name_support(pairs, names), strict=True))
    found = []
    for text in texts:
        found.append(ClassSupport({phrase.text: support_of[phrase] for phrase in text.synonyms}))
    return found
