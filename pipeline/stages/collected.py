"""The stages around a Flickr search: a dump's titles as queries, and stored queries as a corpus."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from pipeline.classes.queries import as_query, query_key
from pipeline.corpus import extending
from pipeline.corpus.owners import OwnerKey
from pipeline.corpus.parts import merge_distinct, within_size_limit, write_unmerged
from pipeline.corpus.schema import TAG_SETS, with_column
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.files.locations import SourceFile, checksums, worth_processes
from pipeline.sources.base import Reading
from pipeline.sources.flickr.cache import Entry, QueryCache
from pipeline.store.manifest import digest

QUERIES_PER_PART = 200
UNREAD = "unread.json"
QUERIES_REUSED = "queries reused"
UNFINISHED = "queries that are not collected in full yet"
QUERIES = "queries.csv"
FORMULA_MARKS = "=+-@ "  # a spreadsheet would run such a cell, and a search ignores them


@dataclass(frozen=True)
class CollectedStage(Stage):
    """Builds a corpus from the cached results of Flickr queries. It makes no call to Flickr."""

    KIND = "corpus"
    REVISION = 1

    cache: QueryCache
    entries: Mapping[str, Entry]  # by query
    missing: Sequence[str]  # queries that are not collected in full yet
    limit: int  # photos per query
    key: OwnerKey

    @cached_property
    def queries(self) -> list[str]:
        """The collected queries, in the order in which parts take them."""
        return sorted(self.entries)

    def settings(self) -> dict[str, Any]:
        return {"source": "flickr", "limit": self.limit, "owner_key": self.key.id}

    def inputs(self) -> dict[str, str]:
        results = {query: entry.checksum for query, entry in self.entries.items()}
        return {"queries": digest([results, sorted(self.missing)])}

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        """List the queries that no earlier corpus holds. A part is named by its first one."""
        reused = set()
        earlier = extending.find_earlier_corpus(self.cache.store, self, self._keys)
        if earlier:
            extending.copy_records(earlier, work, {})
            not_copied = ["queries", QUERIES_REUSED, UNFINISHED]
            extending.copy_outcome(earlier.manifest, outcome, not_copied)
            reused = set(earlier.manifest.facts[extending.READ])
            outcome.facts[QUERIES_REUSED] = len(reused)
        keys = zip(self.queries, self._keys, strict=True)
        unread = [query for query, key in keys if key not in reused]
        (work.scratch / UNREAD).write_text(json.dumps(unread))
        return [str(start) for start in range(0, len(unread), QUERIES_PER_PART)]

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        start = int(part)
        queries = json.loads((work.scratch / UNREAD).read_text())[start : start + QUERIES_PER_PART]
        write_unmerged(self._photo_tables(queries, outcome), part, work, outcome)

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        extending.merge_earlier(work, outcome)
        outcome.dropped["photos found by several queries"] += merge_distinct("id", work, outcome)
        outcome.facts |= {"text": TAG_SETS, "queries": len(self.queries), "sources": ["flickr"]}
        outcome.facts[extending.READ] = self._keys
        outcome.notice(UNFINISHED, sorted(self.missing))

    @cached_property
    def _keys(self) -> list[str]:
        """For each query, all that decides its records besides the settings."""
        return [digest([query, self.entries[query].checksum])[:24] for query in self.queries]

    def _photo_tables(self, queries: Sequence[str], outcome: Outcome) -> Iterator[pa.Table]:
        for query in queries:
            photos = self.cache.read(self.entries[query])[: self.limit]
            if len(photos) == 0:
                outcome.notice("queries that found no photo", [query])
            photos = with_column(photos, "query", pa.repeat(query, len(photos)))
            yield within_size_limit(photos, outcome)


@dataclass(frozen=True)
class WikiQueriesStage(Stage):
    """Counts the links to each article, one file per part, and keeps the `top` titles."""

    KIND = "queries"
    REVISION = 1

    files: Sequence[SourceFile]
    top: int

    @property
    def parallel(self) -> bool:
        return worth_processes(self.files)

    def settings(self) -> dict[str, Any]:
        return {"top": self.top}

    def inputs(self) -> dict[str, str]:
        return checksums(self.files)

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        return [str(number) for number in range(len(self.files))]

    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        from pipeline.sources.wikipedia.link_ranks import write_links

        with self.files[int(part)].on_disk(work.scratch) as path:
            write_links(Reading(path, outcome, work.progress), work.scratch / f"{part}.parquet")

    def merge(self, work: Workspace, outcome: Outcome) -> None:
        from pipeline.engine.database import database
        from pipeline.sources.wikipedia.link_ranks import ranked_titles

        rows: dict[str, tuple[str, int]] = {}  # a query and its links, by the query's key
        with database(work) as db:
            for title, links in ranked_titles(db, sorted(work.scratch.glob("*.parquet"))):
                query = as_query(title).lstrip(FORMULA_MARKS)
                if not any(character.isalnum() for character in query):
                    outcome.dropped["titles without a word"] += 1
                elif query_key(query) in rows:
                    outcome.dropped["titles that repeat another's query"] += 1
                else:
                    rows[query_key(query)] = (query, links)
                if len(rows) == self.top:
                    break
        if not rows:
            raise InputError(f"{self.files[0].location} holds no articles")
        with (work.out / QUERIES).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(("query", "links"))
            writer.writerows(rows.values())
        outcome.facts["queries"] = len(rows)
