"""The store's record of what was published from it, which carries `forget` to the targets."""

import os
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.release.base import Target
from pipeline.release.forgotten import clear_vectors, forget_releases, forgotten_vectors
from pipeline.release.index import Entry, Index
from pipeline.release.series import Series
from pipeline.release.targets import Folder
from pipeline.store.lineage import RELEASES, ancestors, is_stale, manifests_in
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest, digest


def record_release(
    store: Store, series: Series, entry: Entry, settings: dict[str, Any], inputs: dict[str, str]
) -> None:
    """Note in the store that a version is published from a package of these inputs."""
    location = _location(series, entry.version)
    facts = {"name": location, "checksum": entry.checksum}
    if isinstance(series.target, Folder):
        facts["from the store"] = os.path.relpath(location, store.root.resolve())
    fingerprint = digest([location, settings, inputs])[:24]
    record = Manifest(
        kind="release",
        fingerprint=fingerprint,
        revision=1,
        settings=settings,
        inputs=inputs,
        folder=".",
        files={},
        facts=facts,
        dropped={},
        notices=[],
        seconds=0,
    )
    store.create(f"{RELEASES}/{fingerprint}.json", record.to_bytes())


def records_of(store: Store, series: Series, entry: Entry) -> list[Manifest]:
    """The store's records of one release."""
    return [each for each in manifests_in(store, RELEASES) if _describes(each, series, entry)]


def stale_versions(store: Store, series: Series, index: Index) -> set[int]:
    """The stored versions that the store knows to rest on a forgotten owner."""
    records = manifests_in(store, RELEASES)
    stale = set()
    for entry in index.releases:
        own = [each for each in records if _describes(each, series, entry)]
        # A record that is not stale means that the version was published anew since.
        if entry.state != "withdrawn" and own and all(is_stale(store, each) for each in own):
            stale.add(entry.version)
    return stale


def mark_stale_releases(store: Store, series: Series) -> list[str]:
    """Mark in a series' index what the store knows to be stale. Returns the newly marked."""
    index = series.find_index() or Index()
    unmarked = []
    for version in sorted(stale_versions(store, series, index)):
        if not index.releases[version - 1].forgotten:
            unmarked.append(version)
    return forget_releases(series, unmarked)


def mark_forgotten(store: Store) -> tuple[list[str], list[str]]:
    """Mark the store's stale releases at their targets.

    Returns the locations that were marked, and a message for each release that could not be.
    """
    marked = []
    problems = []
    for record in manifests_in(store, RELEASES):
        if not is_stale(store, record):
            continue
        try:
            series, _ = Series.at(_present_location(store, record))
            if series.find_index() is None:
                raise InputError("it is not there")
            marked += mark_stale_releases(store, series)
        except (InputError, OSError) as error:
            path = store.locate(f"{RELEASES}/{record.fingerprint}.json")
            problems.append(
                f"the release {record.facts['name']} could not be marked as forgotten ({error}); "
                f"if it has moved, withdraw it there; once it is gone for good, delete {path}"
            )
    return marked, problems


def refuse_forgotten_vectors(store: Store, target: Target, vectors: Manifest) -> None:
    """Refuse vectors that the store or the target knows to rest on a forgotten owner."""
    refusal = InputError("these vectors were trained on a forgotten owner's records; train again")
    if is_stale(store, vectors):
        raise refusal
    listed = forgotten_vectors(target)
    if not listed:
        return
    sources = {vectors.checksum}
    for manifest in [vectors, *ancestors(store, [vectors])]:
        sources.update(manifest.inputs.values())
    matches = sources & listed
    if not matches:
        return
    # A training without the owner may give the very same vectors. Only the store that forgot the
    # owner can tell, and it has not found these stale.
    forgotten_here: set[str] = set()
    for record in manifests_in(store, RELEASES):
        if is_stale(store, record):
            forgotten_here.update(record.inputs.values())
    if not matches <= forgotten_here:
        raise refusal
    clear_vectors(target, matches)


def is_withdrawn(store: Store, record: Manifest) -> bool:
    """Ask the target whether a recorded release has been withdrawn."""
    series, version = Series.at(_present_location(store, record))
    index = series.find_index()
    if index is None:
        return False
    entry = index.get(version)
    return entry is not None and entry.state == "withdrawn"


def _describes(record: Manifest, series: Series, entry: Entry) -> bool:
    if "checksum" in record.facts:
        return bool(record.facts["checksum"] == entry.checksum)
    return bool(record.facts["name"] == _location(series, entry.version))  # an older record


def _location(series: Series, version: int) -> str:
    home = Path(str(series)).resolve() if isinstance(series.target, Folder) else series
    return f"{home}/v{version}"


def _present_location(store: Store, record: Manifest) -> str:
    """Where a recorded release is now. A folder beside the store moves with it."""
    if "from the store" in record.facts:
        beside = (store.root.resolve() / record.facts["from the store"]).resolve()
        if beside.parent.is_dir():
            return str(beside)
    return str(record.facts["name"])
