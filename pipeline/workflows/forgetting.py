"""Removing one person from a store. Each step can be repeated, so a second run finishes a first."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.corpus.cleaning import EARLIER_CHECKSUMS, cleaned, records_of
from pipeline.corpus.owners import FORGOTTEN, OwnerKey, forgotten_owners, owner_key, without_owners
from pipeline.errors import InputError
from pipeline.sources.flickr.cache import CACHE, QueryCache
from pipeline.sources.flickr.drafts import DRAFTS
from pipeline.sources.flickr.visualness.cache import DRAFTS as VISUALNESS_DRAFTS
from pipeline.store.artifact import Artifact, open_artifact
from pipeline.store.copies import copy_artifact
from pipeline.store.lineage import descendants, mark_stale
from pipeline.store.local import WORK, Store, home_of
from pipeline.store.manifest import MANIFEST, Manifest, digest

COPIES = "state/copies"
PER_USER_KIND = "words"


@dataclass
class Forgotten:
    queries: int = 0
    corpora: dict[Path, int] = field(default_factory=dict)  # records removed from each
    stale: list[Manifest] = field(default_factory=list)
    unsearched: list[str] = field(default_factory=list)


def remember_copy(store: Store, out: Path) -> None:
    """Note where `--out` put a corpus, for `forget` to find it."""
    path = bytes(out.resolve())
    store.create(f"{COPIES}/{digest(path.hex())[:24]}", path)


def forget(store: Store, owner: str, folders: Sequence[Path] = ()) -> Forgotten:
    key, result = owner_key(store), Forgotten()
    named = [store.input_artifact(folder.resolve(), "corpus") for folder in folders]
    hashed = key.hash(owner)
    record = f"{FORGOTTEN}/{hashed}"
    store.create(record, b"[]")  # first, so that nothing new lets them in
    for kind in ("corpus", PER_USER_KIND):
        store.clear_attempts(kind)
    store.delete(WORK)
    result.queries = _clean_cache(store, key, hashed, result)

    stored = list(store.all("corpus"))
    copies = list({each.home: each for each in [*_copies(store), *named]}.values())
    holding = [each for each in [*stored, *copies] if _search(each, key, hashed, result)]
    # CheckpointFile, since a cleaned corpus no longer shows that they were in it.
    checksums = set(json.loads(store.read(record) or b"[]"))
    for corpus in holding:
        checksums |= {corpus.checksum, *corpus.manifest.facts.get(EARLIER_CHECKSUMS, [])}
    store.write(record, json.dumps(sorted(checksums)).encode())

    for manifest in descendants(store, checksums):
        mark_stale(store, manifest)
        if manifest.kind == PER_USER_KIND:
            store.delete(home_of(manifest.kind, manifest.fingerprint))
        else:
            result.stale.append(manifest)
    for corpus in holding:
        clean = cleaned(store, corpus, forgotten_owners(store))
        if corpus in copies:
            copy_artifact(clean, corpus.home)
    return result


def _search(corpus: Artifact, key: OwnerKey, hashed: str, result: Forgotten) -> bool:
    manifest = corpus.manifest
    if manifest.facts["records with an owner"] and manifest.settings["owner_key"] != key.id:
        result.unsearched.append(f"{corpus.home} has another owner key")
        return False
    try:
        if records := records_of(corpus, frozenset([hashed])):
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
        for entry in [entry for entries in cache.entries.values() for entry in entries]:
            if entry in cache.entries[entry.query]:  # not just replaced by a sibling
                photos = cache.read(entry)
                if len(kept := without_owners(photos, [hashed])) < len(photos):
                    cache.put(entry, kept)
                    rewritten += 1
    return rewritten


def _copies(store: Store) -> list[Artifact]:
    """Those that are still where they were written."""
    paths = (store.read(f"{COPIES}/{name}") or b"" for name in store.names(COPIES))
    homes = [Path(path.decode(errors="surrogateescape")) for path in paths]
    manifests = {home: home / MANIFEST for home in homes if (home / MANIFEST).is_file()}
    return [
        open_artifact(home, "corpus")
        for home, path in manifests.items()
        if Manifest.from_bytes(path.read_bytes(), path).kind == "corpus"
    ]
