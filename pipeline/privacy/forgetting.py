"""Removing one person from a store. Each step can be repeated, so a second run finishes a first."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pipeline.corpus.cleaning import (
    all_checksums,
    count_records_of,
    remove_owner,
    remove_owners,
    removed_corpora,
)
from pipeline.corpus.owners import (
    FORGOTTEN,
    OwnerKey,
    forgotten_owners,
    key_for_forgetting,
    without_owners,
)
from pipeline.errors import InputError
from pipeline.release.forgotten import mark_forgotten
from pipeline.sources.flickr.cache import CACHE, DRAFTS, QueryCache
from pipeline.sources.flickr.visualness.table import DRAFTS as VISUALNESS_DRAFTS
from pipeline.store.artifact import Artifact, open_artifact
from pipeline.store.lineage import descendants, mark_stale
from pipeline.store.local import WORK, Store, artifact_folder
from pipeline.store.manifest import MANIFEST, Manifest, digest, require_known_version
from pipeline.store.output import write_artifact
from pipeline.store.ownership import STORE_MARK

COPIES = "state/copies"
FORMAT_VERSION = 2
PER_USER_KIND = "words"


class Note(BaseModel):
    """Where a corpus was written. Format 1 is the bare path."""

    format_version: int = FORMAT_VERSION
    path: bytes
    store: bytes | None = None  # where the store then was
    checksum: str | None = None

    model_config = {"ser_json_bytes": "base64", "val_json_bytes": "base64"}


@dataclass(frozen=True)
class Copy:
    """A noted corpus."""

    note: str  # the name of its note in the store
    written_to: Path
    checksum: str | None
    folder: Path | None  # where it is now, if it was found


def copy_corpus(store: Store, corpus: Artifact, out: Path) -> None:
    """Write a corpus to a folder that `forget` will know of."""
    remember_copy(store, corpus, out)
    write_artifact(corpus, out)


def remember_copy(store: Store, corpus: Artifact, folder: Path) -> None:
    """Note that a folder holds this corpus."""
    path = bytes(folder.resolve())
    note = Note(path=path, store=bytes(store.root.resolve()), checksum=corpus.checksum)
    store.write(f"{COPIES}/{digest(path.hex())[:24]}", note.model_dump_json().encode())


def find_copy(store: Store, name: str) -> Copy:
    """Read one of the notes in `COPIES`, and look for its corpus."""
    name = f"{COPIES}/{name}"
    content = store.read(name) or b""
    try:
        note = Note(path=content) if content.startswith(b"/") else Note.model_validate_json(content)
    except ValidationError:
        raise InputError(f"{store.locate(name)}, the note of a corpus, is damaged") from None
    require_known_version(note.format_version, FORMAT_VERSION, store.locate(name))
    path = Path(os.fsdecode(note.path))
    return Copy(name, path, note.checksum, _present_folder(store, path, note))


def _present_folder(store: Store, path: Path, note: Note) -> Path | None:
    """A project that was renamed or copied has the corpus in the same place beside its store."""
    root = store.root.resolve()
    if note.store:
        earlier_roots = [Path(os.fsdecode(note.store))]
    else:
        earlier_roots = [parent / root.name for parent in path.parents]
        if path.exists():
            earlier_roots = [each for each in earlier_roots if (each / STORE_MARK).is_file()][:1]

    for earlier in earlier_roots:
        beside = (root / os.path.relpath(path, earlier)).resolve()
        if (beside / MANIFEST).is_file():
            return beside
    if any((each / STORE_MARK).is_file() for each in earlier_roots):
        return None  # the folder at the noted path is the original project's
    return path if (path / MANIFEST).is_file() else None


@dataclass
class Forgotten:
    """What `forget` removed, and where it could not look."""

    queries: int = 0
    corpora: dict[Path, int] = field(default_factory=dict)  # records removed from each
    ownerless: dict[Path, int] = field(default_factory=dict)  # records that name nobody, in each
    stale: list[Manifest] = field(default_factory=list)
    releases: list[str] = field(default_factory=list)  # those that this run marked
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """Note what goes wrong in one place, so that the others are still cleaned."""
        try:
            yield
        except (InputError, OSError) as error:
            self.problems.append(str(error))


def forget(store: Store, owner: str, folders: Sequence[Path] = ()) -> Forgotten:
    """Remove an owner's records from a store, from its copied corpora, and from `folders`."""
    owner = owner.strip()
    if not owner:
        raise InputError("the owner is empty")
    if not store.names("state"):
        raise InputError(f"there is no store at {store.locate('')}; name yours with `store`")
    key = key_for_forgetting(store)
    result = Forgotten()
    hashed = key.hash(owner)
    store.create(f"{FORGOTTEN}/{hashed}", b"[]")  # first, so that nothing new lets them in
    _delete_unfinished_work(store)
    _name_damaged_artifacts(store, result)
    result.queries = _clean_cache(store, key, hashed, result)

    copies, missing = _open_copies(store, folders, result)
    corpora = [*store.all("corpus"), *copies]
    holding = [each for each in corpora if _search(each, key, hashed, result)]
    checksums = _corpora_of(store, hashed, holding)
    for copy in missing:
        if copy.checksum is None or copy.checksum in checksums:
            result.problems.append(
                f"the corpus {copy.written_to} is missing; if it has moved, name its folder after "
                f"the owner; if it is gone for good, delete {store.locate(copy.note)}"
            )

    for manifest in descendants(store, checksums):
        mark_stale(store, manifest)
        store.delete(artifact_folder(manifest.kind, manifest.fingerprint))
        if manifest.kind != PER_USER_KIND:
            result.stale.append(manifest)
    for corpus in holding:
        with result.noting_problems():
            clean = remove_owners(store, corpus, forgotten_owners(store))
            if corpus in copies:
                write_artifact(clean, corpus.home)
    result.releases, unmarked = mark_forgotten(store)
    result.problems += unmarked
    return result


def _delete_unfinished_work(store: Store) -> None:
    for kind in ("corpus", PER_USER_KIND):
        store.clear_attempts(kind)
    # Of a remote store, this machine's mirror holds work that the bucket does not.
    for name in {*store.generated_names(WORK), *Store(store.root).generated_names(WORK)}:
        store.delete(f"{WORK}/{name}")
    store.delete(DRAFTS)
    store.delete(VISUALNESS_DRAFTS)


def _name_damaged_artifacts(store: Store, result: Forgotten) -> None:
    for kind in store.names("artifacts"):
        for fingerprint in store.generated_names(f"artifacts/{kind}"):
            with result.noting_problems():
                store.find(kind, fingerprint)


def _open_copies(
    store: Store, named: Sequence[Path], result: Forgotten
) -> tuple[list[Artifact], list[Copy]]:
    """The corpora outside the store, and the noted ones that were not found."""
    corpora = {}
    named_checksums: set[str] = set()
    for folder in named:
        with result.noting_problems():
            corpus = store.input_artifact(folder.resolve(), "corpus")
            remember_copy(store, corpus, folder)
            corpora[corpus.home] = corpus
            named_checksums |= all_checksums(corpus.manifest)

    missing = []
    for name in store.names(COPIES):
        with result.noting_problems():
            copy = find_copy(store, name)
            if copy.folder is None and copy.checksum in named_checksums:
                store.delete(copy.note)  # the user has said where it went
            elif copy.folder is None:
                missing.append(copy)
            elif _kind_of(copy.folder) == "corpus":
                corpora[copy.folder] = open_artifact(copy.folder, "corpus")
    return list(corpora.values()), missing


def _kind_of(folder: Path) -> str:
    return Manifest.from_bytes((folder / MANIFEST).read_bytes(), folder / MANIFEST).kind


def _search(corpus: Artifact, key: OwnerKey, hashed: str, result: Forgotten) -> bool:
    manifest = corpus.manifest
    owned = manifest.facts["records with an owner"]
    if manifest.facts["records"] > owned:
        result.ownerless[corpus.home] = manifest.facts["records"] - owned
    if owned and manifest.settings["owner_key"] != key.id:
        result.problems.append(f"{corpus.home} has another owner key")
        return False
    with result.noting_problems():
        records = count_records_of(corpus, frozenset([hashed]))
        if records:
            result.corpora[corpus.home] = records
    return corpus.home in result.corpora


def _corpora_of(store: Store, hashed: str, holding: Sequence[Artifact]) -> set[str]:
    """The checksums of all corpora that ever held the owner."""
    # They are noted in the store, since a cleaned corpus no longer shows who was in it.
    record = f"{FORGOTTEN}/{hashed}"
    checksums = set(json.loads(store.read(record) or b"[]"))
    for corpus in holding:
        checksums |= all_checksums(corpus.manifest)
    removed = [each for each in removed_corpora(store) if hashed in each.owners]
    for each in removed:
        checksums.update(each.checksums)
    store.write(record, json.dumps(sorted(checksums)).encode())
    for each in removed:
        remove_owner(store, each, hashed)
    return checksums


def _clean_cache(store: Store, key: OwnerKey, hashed: str, result: Forgotten) -> int:
    rewritten = 0
    for scope in store.names(CACHE):
        if not scope.endswith(key.id):
            result.problems.append(f"the store's {CACHE}/{scope} has another owner key")
            continue
        cache = QueryCache(store, scope)
        for entry in list(chain.from_iterable(cache.entries.values())):
            if entry not in cache.entries[entry.query]:
                continue  # rewriting another entry of the same query has replaced it
            with result.noting_problems():
                photos = cache.read(entry)
                kept = without_owners(photos, [hashed])
                if len(kept) < len(photos):
                    cache.put(entry, kept)
                    rewritten += 1
    return rewritten
