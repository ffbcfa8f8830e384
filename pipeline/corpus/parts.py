"""Writing a corpus's files, and counting what is in them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from pipeline.corpus.schema import MAX_RECORD_BYTES, SCHEMA, record_counts, text_bytes, write_tables
from pipeline.engine.stage import Outcome, Workspace

UNMERGED = "records before merging"
DISTINCT = "part-distinct.parquet"


def within_size_limit(table: pa.Table, outcome: Outcome) -> pa.Table:
    """The records that are not too large. The others are counted as dropped."""
    fits = text_bytes(table) <= MAX_RECORD_BYTES
    if fits.all():
        return table
    reason = f"records with over {MAX_RECORD_BYTES // 1024} KiB of text"
    outcome.dropped[reason] += int((~fits).sum())
    return table.filter(fits)


def write_part(tables: Iterable[pa.Table], path: Path, outcome: Outcome) -> None:
    """Write one file of a corpus, and add the counts of its records to `outcome`."""

    def counted() -> Iterator[pa.Table]:
        for table in tables:
            outcome.counted.update(record_counts(table))
            yield table

    # Every count starts at zero, so that the manifest of an empty corpus has them too.
    outcome.counted.update(record_counts(SCHEMA.empty_table()))
    write_tables(counted(), path)


def write_unmerged(
    tables: Iterable[pa.Table], part: str, work: Workspace, outcome: Outcome
) -> None:
    """Write records that may repeat to the scratch folder, for `merge_distinct`."""
    part_outcome = Outcome()
    write_part(tables, work.scratch / f"unmerged-{part}.parquet", part_outcome)
    outcome.counted[UNMERGED] += part_outcome.counted["records"]


def merge_distinct(key: str, work: Workspace, outcome: Outcome) -> int:
    """Write one of the unmerged records per value of `key`. Returns how many were repeats."""
    files = sorted(work.scratch.glob("unmerged-*.parquet"))
    if not files:
        return 0
    from pipeline.corpus.distinct import distinct_records

    with_repeats = outcome.counted["records"] + outcome.counted.pop(UNMERGED)
    write_part(distinct_records(files, key, work), work.out / DISTINCT, outcome)
    return with_repeats - outcome.counted["records"]
