"""The files of a pairs artifact, and reading them as a trainer's input."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from embeddings.trainers.counts import CorpusSize, PairBlock
from pipeline.pairs.sentences import SENTENCES, read_sentences
from pipeline.store.artifact import Artifact

VOCABULARY = "vocab.parquet"
COUNTS = "pairs"
SCHEMA = pa.schema([("a", pa.int32()), ("b", pa.int32()), ("count", pa.int64())])
ROWS_PER_GROUP = 1 << 16
GROUPS_PER_FILE = 256
GROUPS_PER_BLOCK = 128


def write_counts(tables: Iterable[pa.Table], folder: Path) -> tuple[int, int]:
    """Write the same bytes however `tables` were cut. Returns the distinct and the total pairs."""
    folder.mkdir()
    distinct = total = 0
    numbered = enumerate(_even_groups(tables))
    for number, groups in groupby(numbered, lambda item: item[0] // GROUPS_PER_FILE):
        path = folder / f"part-{number:05}.parquet"
        with pq.ParquetWriter(path, SCHEMA, use_dictionary=False, compression="zstd") as writer:
            for _, group in groups:
                writer.write_table(group)
                distinct += len(group)
                total += int(group["count"].to_numpy().sum())
    return distinct, total


def _even_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting = SCHEMA.empty_table()
    for table in tables:
        waiting = pa.concat_tables([waiting, table.cast(SCHEMA)])
        while len(waiting) >= ROWS_PER_GROUP:
            yield waiting[:ROWS_PER_GROUP].combine_chunks()
            waiting = waiting[ROWS_PER_GROUP:]
    if len(waiting):
        yield waiting.combine_chunks()


class StoredPairs:
    """A pairs artifact as `PairCounts`; only one block is in memory at a time."""

    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact
        self.size = CorpusSize(artifact.manifest.facts["words"], artifact.manifest.facts["pairs"])
        self.window: int = artifact.manifest.settings.get("window", 0)

    @cached_property
    def words(self) -> list[str]:
        return pq.ParquetFile(self.artifact.path / VOCABULARY).read()["word"].to_pylist()

    @cached_property
    def _groups(self) -> list[tuple[Path, pq.FileMetaData, int]]:
        files = {path: pq.read_metadata(path) for path in self.artifact.files(f"{COUNTS}/*")}
        return [(path, meta, n) for path, meta in files.items() for n in range(meta.num_row_groups)]

    def sentences(self) -> Iterator[list[int]]:
        return read_sentences(self.artifact.path / SENTENCES)

    def blocks(self, rng: np.random.Generator | None = None) -> Iterator[PairBlock]:
        order = rng.permutation(len(self._groups)) if rng else np.arange(len(self._groups))
        for block in np.array_split(order, -(-len(order) // GROUPS_PER_BLOCK)):
            table = pa.concat_tables(
                pq.ParquetFile(path, metadata=metadata).read_row_group(number)
                for path, metadata, number in (self._groups[index] for index in block)
            )
            yield PairBlock(*(column.to_numpy() for column in table.columns))
