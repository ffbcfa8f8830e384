"""Ranking a Wikipedia dump's articles by how many other articles link to them."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from pipeline.engine.database import escape_glob
from pipeline.sources.base import Reading
from pipeline.sources.wikipedia.dump import Dump, Page
from pipeline.sources.wikipedia.wikitext import linked_pages, page_key

PAGES_AT_ONCE = 2000
MAX_REDIRECTS = 10  # a longer chain is a loop
SCHEMA = pa.schema(
    [("title", pa.string()), ("redirect", pa.string()), ("links", pa.list_(pa.string()))]
)
# `names` maps every title, through its redirects, to an article. `links` holds each pair of a
# linking and a linked article once.
RANKING = """
    WITH RECURSIVE pages AS NOT MATERIALIZED (FROM read_parquet($files, hive_partitioning = false)),
    articles AS (SELECT DISTINCT title FROM pages WHERE redirect IS NULL),
    names(name, article, hops) AS (
        SELECT title, hash(title), 0 FROM articles
        UNION ALL
        SELECT title, article, hops + 1 FROM pages JOIN names ON redirect = name WHERE hops < $hops
    ),
    links AS (
        SELECT DISTINCT source, article
        FROM (SELECT hash(title) AS source, unnest(links) AS name FROM pages)
        JOIN names USING (name)
        WHERE source != article
    ),
    counts AS (SELECT article, count(*) AS links FROM links GROUP BY article)
    SELECT title, coalesce(links, 0) AS links
    FROM articles LEFT JOIN counts ON hash(title) = article
    ORDER BY links DESC, title
"""


def write_links(reading: Reading, path: Path) -> None:
    """Write a Parquet file with each page of a dump, and the titles that it links to."""
    rows = (_link_row(page) for page in Dump(reading))
    with pq.ParquetWriter(path, SCHEMA) as writer:
        while batch := list(islice(rows, PAGES_AT_ONCE)):
            writer.write_table(pa.Table.from_pylist(batch, SCHEMA))
            articles = [row for row in batch if not row["redirect"]]
            reading.outcome.counted["articles"] += len(articles)


def _link_row(page: Page) -> dict[str, Any]:
    title = page_key(page.title)
    if page.redirect:
        return {"title": title, "redirect": page_key(page.redirect), "links": []}
    return {"title": title, "redirect": None, "links": list(linked_pages(page.text))}


def ranked_titles(db: DuckDBPyConnection, files: list[Path]) -> Iterator[tuple[str, int]]:
    """Yield each article in files from `write_links` with its links, most linked first."""
    db.execute(RANKING, {"files": [escape_glob(file) for file in files], "hops": MAX_REDIRECTS})
    while rows := db.fetchmany(PAGES_AT_ONCE):
        yield from rows
