"""A corpus is Parquet files of records."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from embeddings.arrays import Integers
from pipeline.store.manifest import Manifest

TAG_SETS, RUNNING_TEXT = "tag sets", "running text"
MAX_RECORD_BYTES = 1 << 16  # of title and tags; a Flickr photo's stay under 10,000
BYTES_PER_GROUP = 4 << 20
RECORD_OVERHEAD = 200  # what Python spends on a record besides its text


class Record(NamedTuple):
    id: str
    owner: str | None
    title: str | None
    tags: list[str]
    query: str | None
    source: str


SCHEMA = pa.schema(
    (name, pa.list_(pa.string()) if name == "tags" else pa.string()) for name in Record._fields
)


def text_kind(manifest: Manifest) -> str:
    return manifest.facts.get("text", TAG_SETS)


def to_table(records: list[Record]) -> pa.Table:
    columns = list(zip(*records, strict=True))
    return pa.table(columns, schema=SCHEMA) if records else SCHEMA.empty_table()


def to_tables(records: Iterable[Record]) -> Iterator[pa.Table]:
    """Tables of bounded size, however long the records are."""
    group, size = [], 0
    for record in records:
        group.append(record)
        size += RECORD_OVERHEAD + len(record.title or "") + sum(map(len, record.tags))
        if size > BYTES_PER_GROUP:
            yield to_table(group)
            group, size = [], 0
    yield to_table(group)


def write_tables(tables: Iterable[pa.Table], path: Path) -> None:
    with pq.ParquetWriter(
        path,
        SCHEMA,
        compression="zstd",
        use_dictionary=False,
        write_statistics=False,
        write_batch_size=1 << 14,
    ) as writer:
        waiting, size = [], 0
        for table in tables:
            waiting.append(table)
            size += table.nbytes
            if size > BYTES_PER_GROUP:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
        if size:
            writer.write_table(pa.concat_tables(waiting))


def read_tables(path: Path) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            yield file.read_row_group(group).cast(SCHEMA)


def with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, values)


def text_bytes(table: pa.Table) -> Integers:
    """The size of each record's title and tags."""
    import pyarrow.compute as pc

    tags = pc.binary_length(pc.list_flatten(table["tags"])).to_numpy()
    ends = np.cumsum(pc.list_value_length(table["tags"]).fill_null(0).to_numpy())
    totals = np.concatenate([[0], np.cumsum(tags)])[ends]
    return pc.binary_length(table["title"]).fill_null(0).to_numpy() + np.diff(totals, prepend=0)


def census(table: pa.Table) -> dict[str, int]:
    """What a corpus's manifest says of its records. The figures of several tables add up."""
    sizes = text_bytes(table)
    return {
        "records": len(table),
        "records with an owner": len(table) - table["owner"].null_count,
        "records with text": int(np.count_nonzero(sizes)),
        "tags": sum(len(chunk.flatten()) for chunk in table["tags"].chunks),
        "bytes of text": int(sizes.sum()),
    }
