"""What to search for: each synonym of a class list, or each row of a query list."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pipeline.classes.formats.detection import document_format
from pipeline.classes.formats.table import COLUMNS
from pipeline.classes.reading import read_classes
from pipeline.corpus.words import normalise
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import extra_cells_message, find_header, read_rows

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


def read_queries(path: Path, runner: Runner) -> list[str]:
    """Read the distinct queries of a query list or a class list, in their order."""
    return distinct_queries(read_query_groups(path, runner))


def distinct_queries(groups: Sequence[Sequence[str]]) -> list[str]:
    """Return each query of the groups once, in their order."""
    return list(dict.fromkeys(query for group in groups for query in group))


def read_query_groups(path: Path, runner: Runner) -> list[list[str]]:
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


def _names(path: Path, runner: Runner) -> Iterator[tuple[str, Sequence[str]]]:
    """The names of each class or row, after the place that an error should point to."""
    has_lines = path.is_file() and not document_format(path)
    header = find_header(path, QUERY_COLUMNS) if has_lines else None
    position = QUERY_COLUMNS.locate(header.cells).get("query") if header else None
    if header is None or position is None:
        for entry in read_classes(path, runner):
            yield f"class {entry.id[:40]!r}", entry.synonyms
        return
    for line, cells in read_rows(path, header.separator, header.line):
        problem = extra_cells_message(header, cells)
        if problem:
            raise InputError(f"{path}, line {line}: {problem}")
        yield f"line {line}", [cells[position] if position < len(cells) else ""]
