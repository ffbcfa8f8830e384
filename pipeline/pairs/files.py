"""The files of a pairs artifact, and reading them as a trainer's input."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from embeddings.arrays import Integers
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
    distinct = 0
    total = 0
    groups = _row_groups(blocks)
    # Each turn takes one group to start a file, and the inner loop takes the rest of that file.
    for number, first_group in enumerate(groups):
        path = folder / f"part-{number:05}.parquet"
        with pq.ParquetWriter(path, SCHEMA, use_dictionary=False, compression="zstd") as writer:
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
    """A pairs artifact as `PairCounts`; only one block is in memory at a time."""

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

    def sentences(self) -> Iterator[list[int]]:
        """Each sentence as word ids. Only pairs from running text have them."""
        return read_sentences(self.artifact.path / SENTENCES)

    def blocks(self) -> Iterator[PairBlock]:
        """The counts, sorted by first and then second word."""
        for path in self.artifact.files(f"{COUNTS}/*"):
            with pq.ParquetFile(path) as file:
                groups = range(file.num_row_groups)
                for start in groups[::GROUPS_PER_BLOCK]:
                    table = file.read_row_groups(groups[start : start + GROUPS_PER_BLOCK])
                    a, b, counts = table.columns
                    yield PairBlock(a.to_numpy(), b.to_numpy(), counts.to_numpy())
