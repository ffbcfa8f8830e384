"""The files of a pairs artifact, and reading them as a trainer's input."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from embeddings.arrays import Integers
from embeddings.trainers.counts import CorpusSize, PairBlock
from pipeline.engine.threads import map_in_order
from pipeline.store.artifact import Artifact

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipeline.pairs.shards import Shard

SENTENCES = "sentences.parquet"
SENTENCE_SCHEMA = pa.schema([("words", pa.list_(pa.int32()))])
SENTENCES_PER_GROUP = 8192

VOCABULARY = "vocab.parquet"
PHRASES = "phrases.parquet"  # like the vocabulary, for tags and titles of a few words
COUNTS = "pairs"
SCHEMA = pa.schema([("a", pa.int32()), ("b", pa.int32()), ("count", pa.int64())])
# Sorted ids differ little from row to row, so their differences are small and quick to read.
ENCODING = {
    "use_dictionary": False,
    "column_encoding": "DELTA_BINARY_PACKED",
    "compression": "zstd",
}
ROWS_PER_GROUP = 1 << 16
GROUPS_PER_FILE = 256
GROUPS_PER_BLOCK = 16
READING_THREADS = 2  # they unpack the next blocks while one is being used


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
    with pq.ParquetWriter(path, SENTENCE_SCHEMA, compression="zstd") as writer:
        for batch in sentences.to_arrow_reader(SENTENCES_PER_GROUP):
            writer.write_table(pa.table(batch).cast(SENTENCE_SCHEMA))


def read_sentences(path: Path) -> Iterator[list[int]]:
    """Each sentence as a list of word ids."""
    for batch in pq.ParquetFile(path).iter_batches(SENTENCES_PER_GROUP):
        yield from batch["words"].to_pylist()


def write_counts(blocks: Iterable[PairBlock], folder: Path) -> tuple[int, int]:
    """Write the same bytes however `blocks` were cut. Returns the distinct and the total pairs."""
    folder.mkdir()
    distinct = 0
    total = 0
    groups = _row_groups(blocks)
    # Each turn takes one group to start a file, and the inner loop takes the rest of that file.
    for number, first_group in enumerate(groups):
        path = folder / f"part-{number:05}.parquet"
        with pq.ParquetWriter(path, SCHEMA, **ENCODING) as writer:
            for group in chain([first_group], islice(groups, GROUPS_PER_FILE - 1)):
                writer.write_table(group)
                distinct += len(group)
                total += int(group["count"].to_numpy().sum())
    return distinct, total


def _row_groups(blocks: Iterable[PairBlock]) -> Iterator[pa.Table]:
    """The same pairs in tables of exactly `ROWS_PER_GROUP` rows, except for the last."""
    waiting = SCHEMA.empty_table()
    for block in blocks:
        waiting = pa.concat_tables([waiting, pa.table(list(block), schema=SCHEMA)])
        while len(waiting) >= ROWS_PER_GROUP:
            yield waiting[:ROWS_PER_GROUP].combine_chunks()
            waiting = waiting[ROWS_PER_GROUP:]
    if len(waiting):
        yield waiting.combine_chunks()


class StoredPairs:
    """A pairs artifact as `PairCounts`; only a few blocks are in memory at a time."""

    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact
        facts = artifact.manifest.facts
        self.size = CorpusSize(facts["words"], facts["pairs"])
        self.window: int = artifact.manifest.settings.get("window", 0)

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary, in the order of its ids."""
        return pq.ParquetFile(self.artifact.path / VOCABULARY).read()["word"].to_pylist()

    @cached_property
    def users(self) -> Integers:
        """Each word's number of distinct users."""
        return pq.ParquetFile(self.artifact.path / VOCABULARY).read()["users"].to_numpy()

    @property
    def min_users(self) -> int:
        """How many users a word needed to be counted."""
        return int(self.artifact.manifest.settings["min_users"])

    def phrases(self) -> Iterator[tuple[str, int]]:
        """Each tag or title of a few words that enough users wrote, the most used first."""
        for path in self.artifact.files(PHRASES):
            table = pq.ParquetFile(path).read()
            yield from zip(table["word"].to_pylist(), table["users"].to_pylist(), strict=True)

    def sentences(self) -> Iterator[list[int]]:
        """Each sentence as word ids. Only pairs from running text have them."""
        return read_sentences(self.artifact.path / SENTENCES)

    def blocks(self) -> Iterator[PairBlock]:
        """The counts, sorted by first and then second word."""
        places = []
        for path in self.artifact.files(f"{COUNTS}/*"):
            groups = range(pq.read_metadata(path).num_row_groups)
            for start in groups[::GROUPS_PER_BLOCK]:
                places.append((path, groups[start : start + GROUPS_PER_BLOCK]))
        return map_in_order(_read_block, places, READING_THREADS)


def _read_block(place: tuple[Path, range]) -> PairBlock:
    path, groups = place
    with pq.ParquetFile(path) as file:
        a, b, counts = file.read_row_groups(groups, use_threads=False).columns
    return PairBlock(a.to_numpy(), b.to_numpy(), counts.to_numpy())
