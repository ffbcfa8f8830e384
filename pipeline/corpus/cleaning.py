"""Rewriting a corpus without some owners' records."""

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.corpus.owners import FORGOTTEN_RECORDS, without_owners
from pipeline.corpus.parts import write_part
from pipeline.corpus.schema import read_tables
from pipeline.engine.stage import Outcome
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store
from pipeline.store.manifest import list_files

EARLIER_CHECKSUMS = "earlier checksums"  # what was built before a cleaning still descends from it


def records_of(corpus: Artifact, owners: frozenset[str]) -> int:
    if not owners or not corpus.manifest.facts["records with an owner"]:
        return 0
    files = map(pq.ParquetFile, corpus.files("*.parquet"))
    batches = (batch for file in files for batch in file.iter_batches(columns=["owner"]))
    return sum(len(batch) - len(without_owners(pa.table(batch), owners)) for batch in batches)


def cleaned(store: Store, corpus: Artifact, owners: frozenset[str]) -> Artifact:
    """The store's version of a corpus that holds `owners`, once it does not.

    It keeps its fingerprint, so it is still found without the files that it came from.
    """
    key = corpus.manifest.kind, corpus.manifest.fingerprint
    with store.attempt(*key) as folder:
        source = store.find(*key) or corpus
        if not (removed := records_of(source, owners)):
            return source
        old, outcome = source.manifest, Outcome()
        for path in source.files("*.parquet"):
            kept = (without_owners(table, owners) for table in read_tables(path))
            write_part(kept, folder / path.name, outcome)
        earlier = [*old.facts.get(EARLIER_CHECKSUMS, []), old.checksum]
        changes = {
            "folder": folder.name,
            "files": list_files(folder),
            "facts": old.facts | outcome.counted | {EARLIER_CHECKSUMS: earlier},
            "dropped": old.dropped
            | {FORGOTTEN_RECORDS: old.dropped.get(FORGOTTEN_RECORDS, 0) + removed},
        }
        return store.commit(old.model_copy(update=changes), replace=True)
