"""Running text as word ids, kept beside its counts for the engines that read sentences."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from embeddings.arrays import Integers

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipeline.pairs.shards import Shard

SENTENCES = "sentences.parquet"
SCHEMA = pa.schema([("words", pa.list_(pa.int32()))])
ROWS_PER_GROUP = 8192


def write_sentences(shard: "Shard", ids: Integers, path: Path) -> None:
    """Write a shard's sentences as vocabulary ids, without those left with under two words."""
    words = ids[shard.words]
    in_vocabulary = words >= 0
    starts = np.concatenate([[0], np.cumsum(in_vocabulary)])[shard.starts]
    sentences = pa.LargeListArray.from_arrays(starts, words[in_vocabulary])
    has_a_pair = np.diff(starts) > 1
    pq.write_table(pa.table({"words": sentences.filter(has_a_pair)}), path)


def merge_sentences(db: "DuckDBPyConnection", files: list[Path], path: Path) -> None:
    """Join the shards' sentences in one file, in a shuffled order that shards do not change."""
    from pipeline.engine.database import escape_glob, ordered

    sentences = ordered(
        db,
        "SELECT words FROM read_parquet($files, hive_partitioning = false) ORDER BY hash(words)",
        {"files": [escape_glob(file) for file in files]},
    )
    with pq.ParquetWriter(path, SCHEMA, compression="zstd") as writer:
        for batch in sentences.to_arrow_reader(ROWS_PER_GROUP):
            writer.write_table(pa.table(batch).cast(SCHEMA))


def read_sentences(path: Path) -> Iterator[list[int]]:
    """Each sentence as a list of word ids."""
    for batch in pq.ParquetFile(path).iter_batches(ROWS_PER_GROUP):
        yield from batch["words"].to_pylist()
