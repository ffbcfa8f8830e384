"""Adding up the shards: first their words, then their counts.

A shard's counts wait in two files of int32 pairs: each row's number and length, and each cell's
column and count.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from embeddings.arrays import Integers
from embeddings.trainers.counts import PairBlock
from pipeline.engine.database import literal
from pipeline.engine.threads import in_order
from pipeline.pairs.partition import SOLE_USER, sole_user
from pipeline.pairs.rows import ANYONE, Votes, cut, sum_rows

CELLS_PER_RANGE = 1 << 20
ROWS, CELLS = ".rows", ".cells"


def merge_words(db: DuckDBPyConnection, files: list[Path], min_users: int) -> tuple[pa.Table, int]:
    """The vocabulary, most used words first, and the number of words too rare for it."""
    db.execute(
        """CREATE TEMP TABLE words AS
        SELECT word, sum(CASE WHEN sole = '' THEN users ELSE 1 END)::BIGINT AS users FROM (
            SELECT word, regexp_extract(filename, $sole, 1) AS sole, sum(users) AS users
            FROM read_parquet($files, hive_partitioning = false, filename = true)
            WHERE users > 0 GROUP BY ALL
        ) GROUP BY word""",
        {"files": [literal(file) for file in files], "sole": f"{SOLE_USER}.words.parquet$"},
    )
    vocabulary = db.sql(
        """SELECT (row_number() OVER (ORDER BY users DESC, word) - 1)::INTEGER AS id, word, users
        FROM words WHERE users >= ? ORDER BY id""",
        params=[min_users],
    ).to_arrow_table()
    return vocabulary.combine_chunks(), len(db.table("words")) - len(vocabulary)


def write_shard_counts(blocks: Iterable[PairBlock], stem: Path) -> None:
    with stem.with_suffix(ROWS).open("wb") as rows, stem.with_suffix(CELLS).open("wb") as cells:
        for a, b, counts in blocks:
            firsts = np.flatnonzero(np.diff(a, prepend=-1))
            np.stack([a[firsts], np.diff(firsts, append=len(a))], 1, dtype=np.int32).tofile(rows)
            np.stack([b, counts], 1, dtype=np.int32).tofile(cells)


def merge_counts(folder: Path, size: int, user_filter: bool, threads: int) -> Iterator[PairBlock]:
    """The summed counts in order, a range of rows at a time."""
    shards, lengths = sorted(folder.glob(f"*{ROWS}")), np.zeros(size, np.int64)
    for shard in shards:
        rows, own = _read(shard).T
        lengths[rows] += own
    ranges = cut(lengths, CELLS_PER_RANGE)
    edges = [_edges(shard, [*(first for first, _ in ranges), size]) for shard in shards]
    soles = [sole_user(shard.stem) if user_filter else None for shard in shards]
    voters = [ANYONE if sole is None else sole for sole in soles]

    def merge(number: int) -> PairBlock:
        first, end = ranges[number]
        places = list(zip(shards, (own[:, number : number + 2] for own in edges), strict=True))
        listed = [_read(shard, *rows) for shard, (rows, _) in places]
        cells = np.concatenate([_read(shard.with_suffix(CELLS), *at) for shard, (_, at) in places])
        rows, sizes = np.concatenate(listed).T
        stops, voting = sizes.cumsum(), np.repeat(voters, list(map(len, listed)))
        spans = np.stack([stops - sizes, stops, voting], 1, dtype=np.int32)
        bounds = np.cumsum(np.bincount(rows - first + 1, minlength=end - first + 1))
        votes = Votes(first, bounds, spans[np.argsort(rows, kind="stable")], *cells.T)
        return sum_rows(votes, size, len(cells))

    return in_order(merge, range(len(ranges)), threads)


def _edges(shard: Path, firsts: Sequence[int]) -> Integers:
    """Where each range starts in the shard's rows, and in its cells."""
    rows, lengths = _read(shard).T
    places = np.searchsorted(rows, firsts)
    return np.stack([places, np.concatenate([[0], lengths.cumsum()])[places]])


def _read(path: Path, start: int = 0, stop: int | None = None) -> Integers:
    count = -1 if stop is None else 2 * (stop - start)
    return np.fromfile(path, np.int32, count, offset=8 * start).reshape(-1, 2)
