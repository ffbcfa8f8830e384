"""What was built from what, and which artifacts no longer stand for their corpus."""

from collections.abc import Iterable

from pipeline.store.local import Store
from pipeline.store.manifest import Manifest

STALE = "state/stale"  # their manifests, which keep the line unbroken if an artifact is deleted


def mark_stale(store: Store, manifest: Manifest) -> None:
    store.create(_marker(manifest), manifest.to_bytes())


def mark_current(store: Store, manifest: Manifest) -> None:
    store.delete(_marker(manifest))


def is_stale(store: Store, manifest: Manifest) -> bool:
    return store.read(_marker(manifest)) is not None


def descendants(store: Store, checksums: Iterable[str]) -> list[Manifest]:
    """Everything built from the artifacts with these checksums, however indirectly."""
    stale = (f"{STALE}/{name}" for name in store.names(STALE))
    manifests = [Manifest.from_bytes(store.read(name) or b"", name) for name in stale]
    manifests += [each.manifest for kind in store.names("artifacts") for each in store.all(kind)]
    others = {manifest.fingerprint: manifest for manifest in manifests}
    sources, found = set(checksums), []
    while children := [each for each in others.values() if sources & set(each.inputs.values())]:
        for child in children:
            found.append(others.pop(child.fingerprint))
            # A stage names an input by its checksum, its fingerprint, or one of its files.
            sources |= {child.checksum, child.fingerprint}
            sources |= {file.sha256 for file in child.files.values()}
    return found


def _marker(manifest: Manifest) -> str:
    return f"{STALE}/{manifest.kind}-{manifest.fingerprint}.json"
