"""Who was in the corpora that `clean` removed, since vectors that rest on them may live on."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow.parquet as pq
from pydantic import BaseModel

from pipeline.corpus.cleaning import all_checksums
from pipeline.errors import InputError
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store

REMOVED_OWNERS = "state/removed-owners"  # a file for each corpus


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
