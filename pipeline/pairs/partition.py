"""Drop repeated records, and deal the rest into shards that each hold whole users."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from pipeline.pairs.database import literal

# A record without an owner is its own user, named after its text, so each text counts once.
# Ids only match within one owner and text, since unrelated tables may both count from 1.
DISTINCT_PHOTOS = """
    SELECT coalesce(owner, text) AS "user", owner IS NOT NULL AS owned,
           min(title) AS title, min(tags) AS tags, hash(coalesce(owner, text)) % $shards AS shard
    FROM (
        SELECT *, md5(concat_ws(chr(10), lower(coalesce(title, '')), array_to_string(
            list_sort(list_distinct(list_transform(tags, lambda tag: lower(tag)))), chr(9)
        ))) AS text
        FROM read_parquet($files, hive_partitioning = false)
    )
    GROUP BY owner, CASE WHEN owner IS NOT NULL THEN id END, text
"""


def partition(db: DuckDBPyConnection, files: list[Path], shards: int, out: Path) -> list[str]:
    """Write one folder of Parquet files per shard that is not empty, and return their names."""
    db.execute(
        f"COPY ({DISTINCT_PHOTOS}) TO $out (FORMAT parquet, PARTITION_BY shard)",
        {"files": [literal(file) for file in files], "shards": shards, "out": str(out)},
    )
    return sorted(folder.name for folder in out.iterdir())
