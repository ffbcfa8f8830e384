"""A hash of every record, by which a refresh finds the changes. No corpus file is hashed twice."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

from pipeline.engine.database import escape_glob
from pipeline.pairs.partition import RECORD_HASH
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import digest

HASHES = "hashes.parquet"  # each record's hash, with the key of its file's content
KEYS = "hashed.json"  # the keys alone


def hash_records(
    db: duckdb.DuckDBPyConnection,
    corpora: Sequence[Artifact],
    candidates: Iterable[Artifact],
    out: Path,
) -> None:
    """Make the view `hashes`, of each record's hash and file name, and save the hashes in `out`.

    Those of the files that one of the earlier `candidates` has hashed are copied from it.
    """
    key_of_file = {}
    for corpus in corpora:
        for file in corpus.files("*.parquet"):
            checksum = corpus.manifest.files[file.relative_to(corpus.folder).as_posix()].sha256
            # Another version of DuckDB may have another hash function.
            key_of_file[str(file)] = int(digest([checksum, duckdb.__version__])[:15], 16)
    db.register("files", pa.table({"filename": list(key_of_file), "key": key_of_file.values()}))
    keys = set(key_of_file.values())

    parts = []
    earlier = max(candidates, key=lambda each: len(keys & _hashed_keys(each)), default=None)
    known = keys & _hashed_keys(earlier) if earlier and earlier.is_whole([HASHES]) else set()
    if earlier and known:
        path = escape_glob(earlier.files(HASHES)[0])
        db.read_parquet(path, hive_partitioning=False).create_view("known")
        parts.append("FROM known SEMI JOIN files USING (key)")
    # Files with the same content are read once.
    new = {key: escape_glob(file) for file, key in key_of_file.items() if key not in known}
    if new:
        db.read_parquet([*new.values()], hive_partitioning=False, filename=True).create_view("new")
        parts.append(
            f"SELECT key, {RECORD_HASH} AS record_hash FROM new JOIN files USING (filename)"
        )

    db.sql(" UNION ALL ".join(parts)).write_parquet(str(out / HASHES))
    (out / KEYS).write_text(json.dumps(sorted(keys)))
    db.read_parquet(escape_glob(out / HASHES), hive_partitioning=False).create_view("saved")
    db.sql("SELECT record_hash, filename FROM saved JOIN files USING (key)").create_view("hashes")


def _hashed_keys(words: Artifact) -> set[int]:
    if not words.is_whole([KEYS]):
        return set()
    return set(json.loads(words.files(KEYS)[0].read_bytes()))
