"""Which records mention a class, as a search for its names would find them."""

from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa

from pipeline.classes.text import class_text
from pipeline.corpus.schema import with_column
from pipeline.corpus.words import split_words


class Mentions:
    """A record mentions a name if it has all of its words, or the name as one joined tag."""

    def __init__(self, names: Iterable[str]) -> None:
        # Each way to mention a name is filed under its longest word, which is likely the rarest.
        self._ways: defaultdict[str, list[tuple[int, frozenset[str], str]]] = defaultdict(list)
        for rank, name in enumerate(names):
            for phrase in class_text([name]).synonyms:
                for way in {phrase.words, (phrase.joined,)}:
                    self._ways[max(way, key=len)].append((rank, frozenset(way), name))

    def first_in(self, title: str | None, tags: list[str]) -> str | None:
        words = set(split_words(title or ""))
        for tag in map(split_words, tags):
            words.update(tag, ["".join(tag)])
        ways = (way for word in words & self._ways.keys() for way in self._ways[word])
        found = min(((rank, name) for rank, needed, name in ways if needed <= words), default=None)
        return found[1] if found else None

    def keep(self, table: pa.Table) -> pa.Table:
        """The records that mention a name, which becomes their query unless they have one."""
        import pyarrow.compute as pc

        texts = table["title"].to_pylist(), table["tags"].to_pylist()
        names = pa.array(map(self.first_in, *texts), pa.string())
        table = with_column(table, "query", pc.coalesce(table["query"], names))
        return table.filter(names.is_valid())
