"""Rewriting a corpus without some owners' records."""

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.corpus.owners import FORGOTTEN_RECORDS, without_owners
from pipeline.corpus.parts import write_part
from pipeline.corpus.schema import read_tables
from pipeline.engine.stage import Outcome
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest, list_files

EARLIER_CHECKSUMS = "earlier checksums"  # what was built before a cleaning still descends from it


def all_checksums(corpus: Manifest) -> set[str]:
    """A corpus's checksum, and those that it had before owners were removed from it."""
    return {corpus.checksum, *corpus.facts.get(EARLIER_CHECKSUMS, [])}


def count_records_of(corpus: Artifact, owners: frozenset[str]) -> int:
    """How many of a corpus's records belong to these owners, given as hashes."""
    if not owners or not corpus.manifest.facts["records with an owner"]:
        return 0
    count = 0
    for path in corpus.files("*.parquet"):
        for batch in pq.ParquetFile(path).iter_batches(columns=["owner"]):
            count += len(batch) - len(without_owners(pa.table(batch), owners))
    return count


def remove_owners(store: Store, corpus: Artifact, owners: frozenset[str]) -> Artifact:
    """Rewrite the store's version of a corpus without these owners' records, and return it.

    It keeps its fingerprint, so it is still found without the files that it came from.
    """
    kind = corpus.manifest.kind
    fingerprint = corpus.manifest.fingerprint
    with store.attempt(kind, fingerprint) as folder:
        source = store.find(kind, fingerprint) or corpus
        removed = count_records_of(source, owners)
        if not removed:
            return source
        outcome = Outcome()
        for path in source.files("*.parquet"):
            kept = (without_owners(table, owners) for table in read_tables(path))
            write_part(kept, folder / path.name, outcome)

        old = source.manifest
        earlier = [*old.facts.get(EARLIER_CHECKSUMS, []), old.checksum]
        forgotten = old.dropped.get(FORGOTTEN_RECORDS, 0) + removed
        changes = {
            "folder": folder.name,
            "files": list_files(folder),
            "facts": old.facts | outcome.counted | {EARLIER_CHECKSUMS: earlier},
            "dropped": old.dropped | {FORGOTTEN_RECORDS: forgotten},
        }
        return store.commit(old.model_copy(update=changes), replace=True)
