"""A folder of one person's photos, whose keywords are in the files or in their sidecars."""

from collections.abc import Iterator

import pyarrow as pa

from pipeline.corpus.schema import PHOTO_LIBRARY, Record, to_tables
from pipeline.errors import InputError
from pipeline.files.photo_keywords import describe_photo
from pipeline.sources.base import Reading
from zsl.features.listing import list_shards


def read_library(reading: Reading) -> Iterator[pa.Table]:
    """Read a record for each photo that has keywords. Each day in each folder is one user."""
    return to_tables(_records(reading))


def _records(reading: Reading) -> Iterator[Record]:
    shards = list_shards(reading.path, reading.outcome.dropped)
    del reading.outcome.dropped["text and data files"]  # the sidecars are among these
    paths = [shard.root / name for shard in shards for name in shard.names]
    for number, path in enumerate(paths, start=1):
        reading.progress(number / len(paths))
        try:
            keywords, day = describe_photo(path)
        except InputError as error:
            reading.reject(path.name, "photos with damaged XMP", str(error))
            continue
        if not keywords:
            reading.drop("files without keywords")
            continue
        user = ascii(
            [reading.path.resolve().name, str(path.parent.relative_to(shards[0].root)), day]
        )
        yield Record(f"{reading.id_prefix}-{number}", user, None, keywords, None, PHOTO_LIBRARY)
