"""What was built from what, and which artifacts are stale: built from forgotten records."""

from collections.abc import Iterable

from pipeline.store.local import Store
from pipeline.store.manifest import Manifest

# The manifests of stale artifacts, so that descendants can be traced after one is deleted.
STALE = "state/stale"
RELEASES = "state/releases"  # a manifest for each release published from this store
# The manifests of what `clean` removed. Vectors may rest on it through a chain of warm starts.
REMOVED = "state/removed"
TRACED_KINDS = ("corpus", "words", "pairs", "vectors", "package")  # the links of such a chain


def mark_stale(store: Store, manifest: Manifest) -> None:
    """Record that an artifact was built from records that have since been forgotten."""
    store.create(_marker(manifest), manifest.to_bytes())


def mark_current(store: Store, manifest: Manifest) -> None:
    """Undo `mark_stale`."""
    store.delete(_marker(manifest))


def is_stale(store: Store, manifest: Manifest) -> bool:
    return store.read(_marker(manifest)) is not None


def remember_removed(store: Store, manifest: Manifest) -> None:
    """Keep the manifest of an artifact that is about to be deleted, for `descendants`."""
    if manifest.kind in TRACED_KINDS:
        # Training again gives other vectors under the same fingerprint.
        name = f"{manifest.kind}-{manifest.fingerprint}-{manifest.checksum[:12]}.json"
        store.create(f"{REMOVED}/{name}", manifest.to_bytes())


def descendants(store: Store, checksums: Iterable[str]) -> list[Manifest]:
    """Everything built from the artifacts with these checksums, however indirectly."""
    manifests = []
    for folder in (REMOVED, STALE, RELEASES):
        manifests += manifests_in(store, folder)
    manifests += _stored(store)
    unvisited = {(each.fingerprint, each.checksum): each for each in manifests}
    sources = set(checksums)
    found: dict[str, Manifest] = {}
    while True:
        children = [each for each in unvisited.values() if sources & set(each.inputs.values())]
        if not children:
            return list(found.values())
        for child in children:
            del unvisited[child.fingerprint, child.checksum]
            found[child.fingerprint] = child
            sources.update(_identifiers(child))


def ancestors(store: Store, manifests: Iterable[Manifest]) -> list[Manifest]:
    """Every stored artifact that these were built from, however indirectly."""
    unvisited = {manifest.fingerprint: manifest for manifest in _stored(store)}
    inputs = {checksum for manifest in manifests for checksum in manifest.inputs.values()}
    found: list[Manifest] = []
    while True:
        parents = [each for each in unvisited.values() if inputs & _identifiers(each)]
        if not parents:
            return found
        for parent in parents:
            del unvisited[parent.fingerprint]
            found.append(parent)
            inputs.update(parent.inputs.values())


def manifests_in(store: Store, folder: str) -> list[Manifest]:
    """Read every file in one of the store's folders as a manifest."""
    paths = [f"{folder}/{name}" for name in store.names(folder)]
    return [Manifest.from_bytes(store.read(path) or b"", path) for path in paths]


def _stored(store: Store) -> list[Manifest]:
    return [artifact.manifest for kind in store.names("artifacts") for artifact in store.all(kind)]


def _identifiers(manifest: Manifest) -> set[str]:
    """A stage names an input by its checksum, its fingerprint, or one of its files."""
    identifiers = {file.sha256 for file in manifest.files.values()}
    identifiers.add(manifest.fingerprint)
    if manifest.files:
        identifiers.add(manifest.checksum)
    return identifiers


def _marker(manifest: Manifest) -> str:
    return f"{STALE}/{manifest.kind}-{manifest.fingerprint}.json"
