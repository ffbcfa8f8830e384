"""A corpus is Parquet files of records."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

RECORDS_PER_GROUP = 50_000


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


def write_records(records: Iterable[Record], path: Path) -> None:
    records = iter(records)
    with pq.ParquetWriter(path, SCHEMA, compression="zstd") as writer:
        while group := list(islice(records, RECORDS_PER_GROUP)):
            writer.write_table(pa.table(list(zip(*group, strict=True)), schema=SCHEMA))
