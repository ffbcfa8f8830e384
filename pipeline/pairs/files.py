"""The files of a pairs artifact, and reading them as a trainer's input."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path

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
GROUPS_PER_BLOCK = 16


def write_counts(blocks: Iterable[PairBlock], folder: Path) -> tuple[int, int]:
    """Write the same bytes however `blocks` were cut. Returns the distinct and the total pairs."""
    folder.mkdir()
    distinct = total = 0
    numbered = enumerate(_even_groups(blocks))
    for number, groups in groupby(numbered, lambda item: item[0] // GROUPS_PER_FILE):
        path = folder / f"part-{number:05}.parquet"
        with pq.ParquetWriter(path, SCHEMA, use_dictionary=False, compression="zstd") as writer:
            for _, group in groups:
                writer.write_table(group)
                distinct += len(group)
                total += int(group["count"].to_numpy().sum())
    return distinct, total


def _even_groups(blocks: Iterable[PairBlock]) -> Iterator[pa.Table]:
    waiting = SCHEMA.empty_table()
    for block in blocks:
        waiting = pa.concat_tables([waiting, pa.table(list(block), schema=SCHEMA)])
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

    def sentences(self) -> Iterator[list[int]]:
        return read_sentences(self.artifact.path / SENTENCES)

    def blocks(self) -> Iterator[PairBlock]:
        for path in self.artifact.files(f"{COUNTS}/*"):
            with pq.ParquetFile(path) as file:
                groups = range(file.num_row_groups)
                for start in groups[::GROUPS_PER_BLOCK]:
                    table = file.read_row_groups(groups[start : start + GROUPS_PER_BLOCK])
                    yield PairBlock(*(column.to_numpy() for column in table.columns))
