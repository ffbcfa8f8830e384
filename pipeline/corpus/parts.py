"""Writing a corpus's files, and counting what is in them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from pipeline.corpus.schema import MAX_RECORD_BYTES, SCHEMA, census, text_bytes, write_tables
from pipeline.engine.stage import Outcome, Workspace

UNMERGED = "records before merging"


def within_size_limit(table: pa.Table, outcome: Outcome) -> pa.Table:
    fits = text_bytes(table) <= MAX_RECORD_BYTES
    if fits.all():
        return table
    outcome.dropped[f"records with over {MAX_RECORD_BYTES >> 10} KiB of text"] += int((~fits).sum())
    return table.filter(fits)


def write_part(tables: Iterable[pa.Table], path: Path, outcome: Outcome) -> None:
    def counted() -> Iterator[pa.Table]:
        for table in tables:
            outcome.counted.update(census(table))
            yield table

    outcome.counted.update(census(SCHEMA.empty_table()))
    write_tables(counted(), path)


def write_unmerged(
    tables: Iterable[pa.Table], part: str, work: Workspace, outcome: Outcome
) -> None:
    """Leave records for `merge_distinct`."""
    own = Outcome()
    write_part(tables, work.scratch / f"unmerged-{part}.parquet", own)
    outcome.counted[UNMERGED] += own.counted["records"]


def merge_distinct(key: str, work: Workspace, outcome: Outcome) -> int:
    """Write one of the unmerged records per value of `key`. Returns how many were repeats."""
    files = sorted(work.scratch.glob("unmerged-*.parquet"))
    if not files:
        return 0
    from pipeline.corpus.distinct import distinct_records

    expected = outcome.counted["records"] + outcome.counted.pop(UNMERGED)
    write_part(distinct_records(files, key, work), work.out / "part-distinct.parquet", outcome)
    return expected - outcome.counted["records"]
