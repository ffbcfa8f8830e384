"""What was built from what, and which artifacts no longer stand for their corpus."""

from collections.abc import Iterable

from pipeline.store.local import Store
from pipeline.store.manifest import Manifest

STALE = "state/stale"  # their manifests, which keep the line unbroken if an artifact is deleted
RELEASES = "state/releases"  # a manifest for each release published from this store


def mark_stale(store: Store, manifest: Manifest) -> None:
    store.create(_marker(manifest), manifest.to_bytes())


def mark_current(store: Store, manifest: Manifest) -> None:
    store.delete(_marker(manifest))


def is_stale(store: Store, manifest: Manifest) -> bool:
    return store.read(_marker(manifest)) is not None


def descendants(store: Store, checksums: Iterable[str]) -> list[Manifest]:
    """Everything built from the artifacts with these checksums, however indirectly."""
    manifests = [*manifests_in(store, STALE), *manifests_in(store, RELEASES), *_stored(store)]
    others = {manifest.fingerprint: manifest for manifest in manifests}
    sources, found = set(checksums), []
    while children := [each for each in others.values() if sources & set(each.inputs.values())]:
        for child in children:
            found.append(others.pop(child.fingerprint))
            sources |= _names(child)
    return found


def ancestors(store: Store, manifests: Iterable[Manifest]) -> list[Manifest]:
    """Every stored artifact that these were built from, however indirectly."""
    others = {manifest.fingerprint: manifest for manifest in _stored(store)}
    inputs, found = {value for each in manifests for value in each.inputs.values()}, []
    while parents := [each for each in others.values() if inputs & _names(each)]:
        for parent in parents:
            found.append(others.pop(parent.fingerprint))
            inputs.update(parent.inputs.values())
    return found


def manifests_in(store: Store, folder: str) -> list[Manifest]:
    names = (f"{folder}/{name}" for name in store.names(folder))
    return [Manifest.from_bytes(store.read(name) or b"", name) for name in names]


def _stored(store: Store) -> list[Manifest]:
    return [each.manifest for kind in store.names("artifacts") for each in store.all(kind)]


def _names(manifest: Manifest) -> set[str]:
    """A stage names an input by its checksum, its fingerprint, or one of its files."""
    checksum = [manifest.checksum] if manifest.files else []
    return {*checksum, manifest.fingerprint, *(file.sha256 for file in manifest.files.values())}


def _marker(manifest: Manifest) -> str:
    return f"{STALE}/{manifest.kind}-{manifest.fingerprint}.json"
