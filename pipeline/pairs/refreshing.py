"""Finding an earlier set of shards, and the users whose records have changed since then."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from pipeline.engine.database import escape_glob
from pipeline.pairs.partition import RECORD_HASH, TEXT, USER_HASH
from pipeline.pairs.shards import LEDGER, Fate, Ledger, Shard
from pipeline.store.artifact import Artifact

# The smallest hashes of the records (a MinHash sketch) tell how much two corpora have in common.
SKETCH = "sketch.json"
SKETCH_SIZE = 512
MIN_SIMILARITY = 0.2  # below it, comparing costs about as much as it saves
EARLIER = "earlier"  # the scratch folder of the shards that are reused
TOUCHED = "touched.npy"

# `changed` holds the records that were added or removed, and `touched` their users.
CHANGED_RECORDS = """
    CREATE TEMP TABLE changed AS
    SELECT record_hash FROM (
        SELECT record_hash, 1 AS change FROM hashes UNION ALL SELECT record_hash, -1 FROM ledger
    ) GROUP BY record_hash HAVING sum(change) != 0
"""
TOUCHED_USERS = f"""
    CREATE TEMP TABLE touched AS
    SELECT user_hash FROM ledger SEMI JOIN changed USING (record_hash)
    UNION
    SELECT {USER_HASH} FROM (
        SELECT owner, {TEXT} AS text FROM records_of_changed WHERE {RECORD_HASH} IN (FROM changed)
    );

    CREATE TEMP TABLE wanted AS
    FROM changed UNION SELECT record_hash FROM ledger SEMI JOIN touched USING (user_hash);
"""


def write_sketch(db: DuckDBPyConnection, folder: Path) -> list[int]:
    """Save the sketch of the view `hashes`."""
    smallest = db.sql(f"SELECT record_hash FROM hashes ORDER BY record_hash LIMIT {SKETCH_SIZE}")
    sketch = [record_hash for (record_hash,) in smallest.fetchall()]
    (folder / SKETCH).write_text(json.dumps(sketch))
    return sketch


def most_similar(candidates: Iterable[Artifact], sketch: list[int]) -> Artifact | None:
    """The undamaged candidate whose records are most like the sketched ones, if any is close."""
    similar = []
    for candidate in candidates:
        similarity = _similarity(candidate, set(sketch))
        if similarity >= MIN_SIMILARITY:
            similar.append((similarity, candidate))
    for _, candidate in sorted(similar, key=lambda each: each[0], reverse=True):
        if candidate.is_whole():
            return candidate
    return None


def shard_names(words: Artifact) -> list[str]:
    """The shards that have a ledger."""
    return [Path(name).parent.name for name in words.manifest.files if name.endswith(LEDGER)]


def prepare_reuse(db: DuckDBPyConnection, earlier: Artifact, scratch: Path) -> int:
    """Leave the earlier shards and the touched users in `scratch`, after `hash_records`.

    The tables `wanted` and `touched` then say what to split anew. Returns about how many records.
    """
    ledgers = [escape_glob(file) for file in earlier.files(f"*/{LEDGER}")]
    db.read_parquet(ledgers, hive_partitioning=False).create_view("ledger")
    db.execute(CHANGED_RECORDS)
    _view_files_with(db, "changed")
    db.execute(TOUCHED_USERS)
    _view_files_with(db, "wanted")
    np.save(scratch / TOUCHED, db.table("touched").to_arrow_table()["user_hash"].to_numpy())
    for name in shard_names(earlier):
        shutil.copytree(earlier.path / name, scratch / EARLIER / name)
    return len(db.table("wanted"))


def untouched(scratch: Path, name: str) -> tuple[Shard, Ledger]:
    """One of the earlier shards, without the touched users."""
    folder = scratch / EARLIER / name
    ledger = Ledger.load(folder)
    is_touched = pc.is_in(ledger.user_hash, pa.array(np.load(scratch / TOUCHED)))
    stays = ~is_touched.to_numpy(zero_copy_only=False)
    return Shard.load(folder).select(stays[ledger.fate == Fate.KEPT]), ledger.select(stays)


def _view_files_with(db: DuckDBPyConnection, table: str) -> None:
    """Make the view `records_of_TABLE`, of only those files that hold some of a table's records."""
    found = db.sql(f"SELECT DISTINCT filename FROM hashes SEMI JOIN {table} USING (record_hash)")
    files = [escape_glob(file) for (file,) in found.fetchall()]
    if files:
        db.read_parquet(files, hive_partitioning=False).create_view(f"records_of_{table}")
    else:
        db.sql("FROM corpus LIMIT 0").create_view(f"records_of_{table}")


def _similarity(candidate: Artifact, sketch: set[int]) -> float:
    """An estimate of the share of all their records that both have (the Jaccard index)."""
    if not candidate.is_whole([SKETCH]):
        return 0
    other = set(json.loads(candidate.files(SKETCH)[0].read_bytes()))
    smallest = set(sorted(sketch | other)[:SKETCH_SIZE])
    return len(smallest & sketch & other) / len(smallest)
