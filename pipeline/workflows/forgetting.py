"""Removing one person from a store. Each step can be repeated, so a second run finishes a first."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from pipeline.corpus.cleaning import all_checksums, count_records_of, remove_owners
from pipeline.corpus.owners import FORGOTTEN, OwnerKey, forgotten_owners, owner_key, without_owners
from pipeline.corpus.removed import remove_owner, removed_corpora
from pipeline.errors import InputError
from pipeline.sources.flickr.cache import CACHE, QueryCache
from pipeline.sources.flickr.drafts import DRAFTS
from pipeline.sources.flickr.visualness.cache import DRAFTS as VISUALNESS_DRAFTS
from pipeline.store.artifact import Artifact, open_artifact
from pipeline.store.lineage import descendants, mark_stale
from pipeline.store.local import WORK, Store, artifact_folder
from pipeline.store.manifest import MANIFEST, Manifest, digest
from pipeline.store.output_folder import (
    write_artifact,
)

COPIES = "state/copies"
PER_USER_KIND = "words"


@dataclass
class Forgotten:
    """What `forget` removed, what it made stale, and where it could not look."""

    queries: int = 0
    corpora: dict[Path, int] = field(default_factory=dict)  # records removed from each
    stale: list[Manifest] = field(default_factory=list)
    unsearched: list[str] = field(default_factory=list)


def remember_copy(store: Store, out: Path) -> None:
    """Note where `--out` put a corpus, for `forget` to find it."""
    path = bytes(out.resolve())
    store.create(f"{COPIES}/{digest(path.hex())[:24]}", path)


def forget(store: Store, owner: str, folders: Sequence[Path] = ()) -> Forgotten:
    """Remove an owner's records from a store, from its copied corpora, and from `folders`."""
    owner = owner.strip()
    if not owner:
        raise InputError("the owner is empty")
    if not store.names("state"):
        raise InputError(f"there is no store at {store.locate('')}; name yours with --store")
    key = owner_key(store)
    result = Forgotten()
    named = [store.input_artifact(folder.resolve(), "corpus") for folder in folders]
    hashed = key.hash(owner)
    record = f"{FORGOTTEN}/{hashed}"
    store.create(record, b"[]")  # first, so that nothing new lets them in
    for kind in ("corpus", PER_USER_KIND):
        store.clear_attempts(kind)
    # Of a remote store, this machine's mirror holds work that the bucket does not.
    for name in {*store.generated_names(WORK), *Store(store.root).generated_names(WORK)}:
        store.delete(f"{WORK}/{name}")
    result.queries = _clean_cache(store, key, hashed, result)

    stored = list(store.all("corpus"))
    copies = list({each.home: each for each in [*_copies(store), *named]}.values())
    holding = [each for each in [*stored, *copies] if _search(each, key, hashed, result)]
    # Noted in the store, since a cleaned corpus no longer shows that they were in it.
    checksums = set(json.loads(store.read(record) or b"[]"))
    for corpus in holding:
        checksums |= all_checksums(corpus.manifest)
    removed = [each for each in removed_corpora(store) if hashed in each.owners]
    for each in removed:
        checksums.update(each.checksums)
    store.write(record, json.dumps(sorted(checksums)).encode())
    for each in removed:
        remove_owner(store, each, hashed)

    for manifest in descendants(store, checksums):
        mark_stale(store, manifest)
        if manifest.kind == PER_USER_KIND:
            store.delete(artifact_folder(manifest.kind, manifest.fingerprint))
        else:
            result.stale.append(manifest)
    for corpus in holding:
        clean = remove_owners(store, corpus, forgotten_owners(store))
        if corpus in copies:
            write_artifact(clean, corpus.home)
    return result


def _search(corpus: Artifact, key: OwnerKey, hashed: str, result: Forgotten) -> bool:
    manifest = corpus.manifest
    if manifest.facts["records with an owner"] and manifest.settings["owner_key"] != key.id:
        result.unsearched.append(f"{corpus.home} has another owner key")
        return False
    try:
        records = count_records_of(corpus, frozenset([hashed]))
        if records:
            result.corpora[corpus.home] = records
    except InputError as damage:
        result.unsearched.append(str(damage))
    return corpus.home in result.corpora


def _clean_cache(store: Store, key: OwnerKey, hashed: str, result: Forgotten) -> int:
    store.delete(DRAFTS)
    store.delete(VISUALNESS_DRAFTS)
    rewritten = 0
    for scope in store.names(CACHE):
        if not scope.endswith(key.id):
            result.unsearched.append(f"the store's {CACHE}/{scope} has another owner key")
            continue
        cache = QueryCache(store, scope)
        for entry in list(chain.from_iterable(cache.entries.values())):
            if entry not in cache.entries[entry.query]:
                continue  # rewriting another entry of the same query has replaced it
            photos = cache.read(entry)
            kept = without_owners(photos, [hashed])
            if len(kept) < len(photos):
                cache.put(entry, kept)
                rewritten += 1
    return rewritten


def _copies(store: Store) -> list[Artifact]:
    """The corpora that `--out` wrote, and that are still there."""
    copies = []
    for name in store.names(COPIES):
        folder = Path(os.fsdecode(store.read(f"{COPIES}/{name}") or b""))
        manifest = folder / MANIFEST
        if (
            manifest.is_file()
            and Manifest.from_bytes(manifest.read_bytes(), manifest).kind == "corpus"
        ):
            copies.append(open_artifact(folder, "corpus"))
    return copies
