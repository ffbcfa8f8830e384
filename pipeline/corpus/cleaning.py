"""Rewriting a corpus without some owners, and remembering who was in a corpus that is gone."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from pipeline.corpus.owners import FORGOTTEN_RECORDS, without_owners
from pipeline.corpus.parts import write_part
from pipeline.corpus.schema import read_tables
from pipeline.engine.stage import Outcome
from pipeline.errors import InputError
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest, list_files

EARLIER_CHECKSUMS = "earlier checksums"  # what was built before a cleaning still descends from it
REMOVED_OWNERS = "state/removed-owners"  # a file for each corpus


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


class RemovedCorpus(BaseModel):
    """The owners' hashes, without any of their records."""

    name: str  # of its file
    checksums: list[str]
    owners: list[str]


def remember_owners(store: Store, corpus: Artifact) -> None:
    """Note the owners of a corpus that is about to be deleted."""
    if not corpus.manifest.facts.get("records with an owner"):
        return
    owners: set[str] = set()
    with suppress(InputError):  # a damaged corpus must still be removable
        for path in corpus.files("*.parquet"):
            for batch in pq.ParquetFile(path).iter_batches(columns=["owner"]):
                owners.update(batch["owner"].drop_null().unique().to_pylist())
    removed = RemovedCorpus(
        name=f"{corpus.manifest.fingerprint}-{corpus.checksum[:12]}.json",
        checksums=sorted(all_checksums(corpus.manifest)),
        owners=sorted(owners),
    )
    store.create(f"{REMOVED_OWNERS}/{removed.name}", removed.model_dump_json().encode())


def removed_corpora(store: Store) -> Iterator[RemovedCorpus]:
    """Everything that `remember_owners` has noted."""
    for name in store.names(REMOVED_OWNERS):
        yield RemovedCorpus.model_validate_json(store.read(f"{REMOVED_OWNERS}/{name}") or b"")


def remove_owner(store: Store, removed: RemovedCorpus, hashed: str) -> None:
    """Take one owner out of the note."""
    others = [owner for owner in removed.owners if owner != hashed]
    content = removed.model_copy(update={"owners": others}).model_dump_json()
    store.write(f"{REMOVED_OWNERS}/{removed.name}", content.encode())
