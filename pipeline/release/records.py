"""The store's record of what was published from it, for `forget` and `clean`."""

from pathlib import Path
from typing import Any

from pipeline.release.index import Index
from pipeline.release.series import Series
from pipeline.release.targets import Folder
from pipeline.store.lineage import RELEASES, is_stale, manifests_in
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest, digest


def record_release(
    store: Store, series: Series, version: int, settings: dict[str, Any], inputs: dict[str, str]
) -> None:
    """Note in the store that a version was published from a package of these inputs."""
    location = _location(series, version)
    fingerprint = digest([location, settings, inputs])[:24]
    record = Manifest(
        kind="release",
        fingerprint=fingerprint,
        revision=1,
        settings=settings,
        inputs=inputs,
        folder=".",
        files={},
        facts={"name": location},
        dropped={},
        notices=[],
        seconds=0,
    )
    store.create(f"{RELEASES}/{fingerprint}.json", record.to_bytes())


def records_of(store: Store, series: Series, version: int) -> list[Manifest]:
    """The store's records of one version."""
    location = _location(series, version)
    return [each for each in manifests_in(store, RELEASES) if each.facts["name"] == location]


def stale_versions(store: Store, series: Series, index: Index) -> set[int]:
    """The published versions that the store knows to rest on a forgotten owner."""
    records = manifests_in(store, RELEASES)
    stale = set()
    for entry in index.releases:
        location = _location(series, entry.version)
        own = [each for each in records if each.facts["name"] == location]
        # A record that is not stale means that the version was published anew since.
        if entry.state == "published" and own and all(is_stale(store, each) for each in own):
            stale.add(entry.version)
    return stale


def _location(series: Series, version: int) -> str:
    home = Path(str(series)).resolve() if isinstance(series.target, Folder) else series
    return f"{home}/v{version}"


def is_withdrawn(record: Manifest) -> bool:
    """Ask the target whether a recorded release has been withdrawn."""
    series, version = Series.at(record.facts["name"])
    index = series.find_index()
    if index is None:
        return False
    entry = index.get(version)
    return entry is not None and entry.state == "withdrawn"
