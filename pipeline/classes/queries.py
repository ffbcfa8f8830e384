"""What to search for, and which records a search for it would find."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from pipeline.classes.class_list import ClassEntry, ClassList
from pipeline.classes.descriptions import class_text
from pipeline.classes.formats.detection import document_format
from pipeline.classes.formats.table import COLUMNS
from pipeline.classes.reading import read_classes
from pipeline.corpus.schema import with_column
from pipeline.corpus.words import normalise, split_words
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import find_header, rows_under
from pipeline.store.artifact import Given, InMemory
from pipeline.store.manifest import digest

MAX_QUERIES = 1_000_000
MAX_QUERY_LENGTH = 500
QUERY_COLUMNS = Columns({"query": ("query", "queries"), "links": ("links",), **COLUMNS.names})


def as_query(name: str) -> str:
    """Turn a name into a query. A word loses a leading minus, which tells Flickr to exclude it."""
    words = [word.lstrip("-") for word in name.replace("_", " ").split()]
    return " ".join(word for word in words if word)


def query_key(query: str) -> str:
    """Return a key that is the same for queries that Flickr cannot tell apart."""
    return normalise(query)


def read_queries(path: Given, runner: Runner) -> list[str]:
    """Read the distinct queries of a query list or a class list, in their order."""
    return distinct_queries(read_query_groups(path, runner))


def joined_queries(paths: Sequence[Given], runner: Runner) -> InMemory:
    """The queries of several lists, as one class list."""
    groups = [tuple(group) for path in paths for group in read_query_groups(path, runner)]
    classes = [ClassEntry(str(number), group) for number, group in enumerate(dict.fromkeys(groups))]
    return InMemory(ClassList(classes, "queries"), "all lists", lambda: digest(groups))


def distinct_queries(groups: Sequence[Sequence[str]]) -> list[str]:
    """Return each query of the groups once, in their order."""
    return list(dict.fromkeys(query for group in groups for query in group))


def read_query_groups(path: Given, runner: Runner) -> list[list[str]]:
    """Read the queries of each class. In a query list, each row is a group of its own."""
    spellings: dict[str, str] = {}  # a query is spelled everywhere as where it first appears
    groups = []
    for place, names in _names(path, runner):
        group = []
        for name in names:
            query = as_query(name)
            if not any(character.isalnum() for character in query):
                raise InputError(f"{path}, {place}: {name!r} has no word to search for")
            if len(query) > MAX_QUERY_LENGTH:
                raise InputError(f"{path}, {place}: a query is over {MAX_QUERY_LENGTH} characters")
            group.append(spellings.setdefault(query_key(query), query))
        if len(spellings) > MAX_QUERIES:
            raise InputError(f"{path} has over {MAX_QUERIES:,} queries")
        groups.append(group)
    if not spellings:
        raise InputError(f"{path} lists no queries")
    return groups


def _names(path: Given, runner: Runner) -> Iterator[tuple[str, Sequence[str]]]:
    """The names of each class or row, after the place that an error should point to."""
    if isinstance(path, Path) and path.is_file() and not document_format(path):
        header = find_header(path, QUERY_COLUMNS)
        positions = QUERY_COLUMNS.locate(header.cells) if header else {}
        if header and "query" in positions:
            for line, cells in rows_under(header, path):
                yield f"line {line}", [cells[positions["query"]]]
            return
    for entry in read_classes(path, runner):
        yield f"class {entry.id[:40]!r}", entry.synonyms


class Mentions:
    """A record mentions a name if it has all of its words, or the name as one joined tag."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        # A pattern is a name's position in the list, and words that together mention it.
        # Each is filed under its longest word, which is likely the rarest.
        self._patterns: defaultdict[str, list[tuple[int, set[str]]]] = defaultdict(list)
        for position, name in enumerate(self._names):
            for phrase in class_text([name]).synonyms:
                for words in {phrase.words, (phrase.joined,)}:
                    self._patterns[max(words, key=len)].append((position, set(words)))

    def first_in(self, title: str | None, tags: list[str]) -> str | None:
        """Return the first name of the list that a record mentions, if there is one."""
        words = set(split_words(title or ""))
        for tag in tags:
            tag_words = split_words(tag)
            words.update(tag_words)
            words.add("".join(tag_words))
        mentioned = []
        for word in words & self._patterns.keys():
            mentioned += [position for position, needed in self._patterns[word] if needed <= words]
        return self._names[min(mentioned)] if mentioned else None

    def keep(self, table: pa.Table) -> pa.Table:
        """The records that mention a name, which becomes their query unless they have one."""
        import pyarrow.compute as pc

        titles = table["title"].to_pylist()
        tags = table["tags"].to_pylist()
        names = pa.array(map(self.first_in, titles, tags), pa.string())
        table = with_column(table, "query", pc.coalesce(table["query"], names))
        return table.filter(names.is_valid())
