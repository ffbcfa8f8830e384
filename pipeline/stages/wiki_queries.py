"""The most linked titles of a Wikipedia dump become a query list."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.classes.queries import as_query, query_key
from pipeline.engine.stage import Outcome, Stage, Workspace
from pipeline.errors import InputError
from pipeline.files.locations import SourceFile, checksums, worth_processes
from pipeline.sources.base import Reading

QUERIES = "queries.csv"
FORMULA_MARKS = "=+-@ "  # a spreadsheet would run such a cell, and a search ignores them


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
