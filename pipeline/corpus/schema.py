"""A corpus is Parquet files of records."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from embeddings.arrays import Integers
from pipeline.store.manifest import Manifest

# The two kinds of corpus: photos, whose words have no order, and paragraphs.
TAG_SETS = "tag sets"
RUNNING_TEXT = "running text"
PHOTO_LIBRARY = "photo-library"  # the source of a corpus that is private
MAX_RECORD_BYTES = 1 << 16  # of title and tags; a Flickr photo's stay under 10,000
BYTES_PER_GROUP = 4 << 20
RECORD_OVERHEAD = 200  # what Python spends on a record besides its text


class Record(NamedTuple):
    """One photo, or one paragraph of running text, which is held in `title`."""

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
    """Whether an artifact comes from `TAG_SETS` or from `RUNNING_TEXT`."""
    return manifest.facts.get("text", TAG_SETS)


def to_table(records: list[Record]) -> pa.Table:
    """The records as an Arrow table with `SCHEMA`."""
    if not records:
        return SCHEMA.empty_table()
    columns = list(zip(*records, strict=True))
    return pa.table(columns, schema=SCHEMA)


def to_tables(records: Iterable[Record]) -> Iterator[pa.Table]:
    """Tables of bounded size, however long the records are."""
    group = []
    size = 0
    for record in records:
        group.append(record)
        size += RECORD_OVERHEAD + len(record.title or "") + sum(map(len, record.tags))
        if size > BYTES_PER_GROUP:
            yield to_table(group)
            group = []
            size = 0
    yield to_table(group)


def write_tables(tables: Iterable[pa.Table], path: Path) -> None:
    """Write one Parquet file, joining small tables into row groups of about `BYTES_PER_GROUP`."""
    with pq.ParquetWriter(
        path,
        SCHEMA,
        compression="zstd",
        use_dictionary=False,
        write_statistics=False,
        write_batch_size=1 << 14,
    ) as writer:
        waiting = []
        size = 0
        for table in tables:
            waiting.append(table)
            size += table.nbytes
            if size > BYTES_PER_GROUP:
                writer.write_table(pa.concat_tables(waiting))
                waiting = []
                size = 0
        if size:
            writer.write_table(pa.concat_tables(waiting))


def read_tables(path: Path) -> Iterator[pa.Table]:
    """The records of a Parquet file, one row group at a time."""
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            yield file.read_row_group(group).cast(SCHEMA)


def with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    """The table with new values in the column of that name."""
    return table.set_column(table.column_names.index(name), name, values)


def text_bytes(table: pa.Table) -> Integers:
    """The size of each record's title and tags."""
    import pyarrow.compute as pc

    title_bytes = pc.binary_length(table["title"]).fill_null(0).to_numpy()
    bytes_per_tag = pc.binary_length(pc.list_flatten(table["tags"])).to_numpy()
    tags_per_record = pc.list_value_length(table["tags"]).fill_null(0).to_numpy()
    # The running total of the tags' bytes, read at the end of each record.
    totals = np.concatenate([[0], np.cumsum(bytes_per_tag)])[np.cumsum(tags_per_record)]
    return title_bytes + np.diff(totals, prepend=0)


def record_counts(table: pa.Table) -> dict[str, int]:
    """What a corpus's manifest says of its records. The figures of several tables add up."""
    sizes = text_bytes(table)
    return {
        "records": len(table),
        "records with an owner": len(table) - table["owner"].null_count,
        "records with text": int(np.count_nonzero(sizes)),
        "tags": sum(len(chunk.flatten()) for chunk in table["tags"].chunks),
        "bytes of text": int(sizes.sum()),
    }
