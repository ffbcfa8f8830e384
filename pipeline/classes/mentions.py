"""Which records mention a class, as a search for its names would find them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from pipeline.classes.text import class_text
from pipeline.corpus.schema import with_column
from pipeline.corpus.words import split_words


class _Pattern(NamedTuple):
    """One way to mention a name: by having all of these words."""

    rank: int  # the name's position in the list
    words: frozenset[str]
    name: str


class Mentions:
    """A record mentions a name if it has all of its words, or the name as one joined tag."""

    def __init__(self, names: Iterable[str]) -> None:
        # Each pattern is filed under its longest word, which is likely the rarest.
        self._patterns: defaultdict[str, list[_Pattern]] = defaultdict(list)
        for rank, name in enumerate(names):
            for phrase in class_text([name]).synonyms:
                for words in {phrase.words, (phrase.joined,)}:
                    longest = max(words, key=len)
                    self._patterns[longest].append(_Pattern(rank, frozenset(words), name))

    def first_in(self, title: str | None, tags: list[str]) -> str | None:
        """Return the first name of the list that a record mentions, if there is one."""
        words = set(split_words(title or ""))
        for tag in tags:
            tag_words = split_words(tag)
            words.update(tag_words)
            words.add("".join(tag_words))
        first = None
        for word in words & self._patterns.keys():
            for pattern in self._patterns[word]:
                if pattern.words <= words and (first is None or pattern.rank < first.rank):
                    first = pattern
        return first.name if first else None

    def keep(self, table: pa.Table) -> pa.Table:
        """The records that mention a name, which becomes their query unless they have one."""
        import pyarrow.compute as pc

        titles = table["title"].to_pylist()
        tags = table["tags"].to_pylist()
        names = pa.array(map(self.first_in, titles, tags), pa.string())
        table = with_column(table, "query", pc.coalesce(table["query"], names))
        return table.filter(names.is_valid())
