"""The store's record of what was published from it, for `forget` and `clean`."""

from pathlib import Path

from pipeline.release.series import Series
from pipeline.release.targets import Folder
from pipeline.store.lineage import RELEASES
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest, digest


def record_release(store: Store, series: Series, version: int, package: Manifest) -> None:
    """Note in the store where a package was published."""
    home = Path(str(series)).resolve() if isinstance(series.target, Folder) else series
    location = f"{home}/v{version}"
    fingerprint = digest([location, package.fingerprint])[:24]
    record = package.model_copy(
        update={
            "kind": "release",
            "fingerprint": fingerprint,
            "facts": {"name": location},
            "files": {},
        }
    )
    store.create(f"{RELEASES}/{fingerprint}.json", record.to_bytes())


def is_withdrawn(record: Manifest) -> bool:
    """Ask the target whether a recorded release has been withdrawn."""
    series, version = Series.at(record.facts["name"])
    index = series.find_index()
    if index is None:
        return False
    entry = index.get(version)
    return entry is not None and entry.state == "withdrawn"
