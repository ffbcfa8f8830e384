"""Adding up the shards: first their words, then their counts.

A shard's counts wait in two files of int32 pairs: each row's number and length, and each cell's
column and count.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from embeddings.arrays import Integers
from embeddings.trainers.counts import PairBlock
from pipeline.engine.database import escape_glob, ordered
from pipeline.engine.threads import map_in_order
from pipeline.pairs.counting import ANY_USER, SparseRows, group_bounds, row_ranges, sum_rows
from pipeline.pairs.partition import SOLE_USER, sole_user

CELLS_PER_RANGE = 1 << 20
ROWS = ".rows"
CELLS = ".cells"
BYTES_PER_INT32_PAIR = 8


def merge_words(
    db: DuckDBPyConnection, files: list[Path], min_users: int
) -> tuple[pa.Table, pa.Table, int]:
    """The vocabulary and the phrases, the most used first, and the number of words too rare."""
    # A user with several shards of their own (`sole`) counts once for a word, not once per shard.
    db.execute(
        """CREATE TEMP TABLE words AS
        WITH used AS NOT MATERIALIZED (
            FROM read_parquet($files, hive_partitioning = false, filename = true) WHERE users > 0
        )
        SELECT word, sum(users)::BIGINT AS users FROM (
            SELECT word, users, '' FROM used WHERE NOT regexp_matches(filename, $sole)
            UNION ALL
            SELECT DISTINCT word, 1, regexp_extract(filename, $sole, 1)
            FROM used WHERE regexp_matches(filename, $sole)
        ) GROUP BY word""",
        {"files": [escape_glob(file) for file in files], "sole": f"{SOLE_USER}.words.parquet$"},
    )
    query = """
        SELECT (row_number() OVER (ORDER BY users DESC, word) - 1)::INTEGER AS id, word, users
        FROM words WHERE users >= $min_users AND contains(word, ' ') = $phrases ORDER BY id"""
    tables = []
    for phrases in (False, True):
        found = ordered(db, query, {"min_users": min_users, "phrases": phrases})
        tables.append(found.to_arrow_table().combine_chunks())
    vocabulary, phrases = tables
    all_words = len(db.sql("FROM words WHERE NOT contains(word, ' ')"))
    return vocabulary, phrases, all_words - len(vocabulary)


def write_shard_counts(blocks: Iterable[PairBlock], stem: Path) -> None:
    """Write a shard's counts to the two files that `merge_counts` reads."""
    with stem.with_suffix(ROWS).open("wb") as rows, stem.with_suffix(CELLS).open("wb") as cells:
        for a, b, counts in blocks:
            row_starts = np.flatnonzero(np.diff(a, prepend=-1))
            row_lengths = np.diff(row_starts, append=len(a))
            np.stack([a[row_starts], row_lengths], axis=1, dtype=np.int32).tofile(rows)
            np.stack([b, counts], axis=1, dtype=np.int32).tofile(cells)


def merge_counts(folder: Path, size: int, user_filter: bool, threads: int) -> Iterator[PairBlock]:
    """The summed counts of the shards in `folder`, in order, a range of rows at a time."""
    paths = sorted(folder.glob(f"*{ROWS}"))
    cells_per_row = np.zeros(size, np.int64)
    for path in paths:
        rows, lengths = _read_pairs(path).T
        cells_per_row[rows] += lengths
    ranges = row_ranges(cells_per_row, CELLS_PER_RANGE)
    edges = [start for start, _ in ranges] + [size]
    shards = [_index_shard(path, edges, user_filter) for path in paths]

    def merge(number: int) -> PairBlock:
        start, stop = ranges[number]
        shard_rows = [shard.rows(number) for shard in shards]
        rows, lengths = np.concatenate(shard_rows).T
        columns, counts = np.concatenate([shard.cells(number) for shard in shards]).T
        # Each row of each shard is one span of the cells.
        users = np.repeat([shard.user for shard in shards], [len(each) for each in shard_rows])
        span_stops = lengths.cumsum()
        spans = np.stack([span_stops - lengths, span_stops, users], axis=1, dtype=np.int32)
        spans = spans[np.argsort(rows, kind="stable")]  # keeps one user's shards together
        bounds = group_bounds(rows - start, stop - start)
        return sum_rows(SparseRows(start, bounds, spans, columns, counts), size, len(columns))

    return map_in_order(merge, range(len(ranges)), threads)


class _ShardCounts(NamedTuple):
    """A shard's two files, and where each range of rows starts in them."""

    path: Path
    user: int
    row_offsets: Integers
    cell_offsets: Integers

    def rows(self, range_number: int) -> Integers:
        start, stop = self.row_offsets[range_number : range_number + 2]
        return _read_pairs(self.path, start, stop)

    def cells(self, range_number: int) -> Integers:
        start, stop = self.cell_offsets[range_number : range_number + 2]
        return _read_pairs(self.path.with_suffix(CELLS), start, stop)


def _index_shard(path: Path, edges: Sequence[int], user_filter: bool) -> _ShardCounts:
    """Find the rows numbered `edges` in a shard's files."""
    rows, lengths = _read_pairs(path).T
    row_offsets = np.searchsorted(rows, edges)
    cell_offsets = np.concatenate([[0], lengths.cumsum()])[row_offsets]
    user = sole_user(path.stem)
    if user is None or not user_filter:
        user = ANY_USER
    return _ShardCounts(path, user, row_offsets, cell_offsets)


def _read_pairs(path: Path, start: int = 0, stop: int | None = None) -> Integers:
    """The pairs from `start` to `stop` in a file of int32 pairs, with shape (pairs, 2)."""
    count = -1 if stop is None else 2 * (stop - start)
    return np.fromfile(path, np.int32, count, offset=BYTES_PER_INT32_PAIR * start).reshape(-1, 2)
