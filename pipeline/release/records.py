"""The store's record of what was published from it, for `forget` and `clean`."""

from pathlib import Path

from pipeline.release.series import Series
from pipeline.release.targets import Folder
from pipeline.store.lineage import RELEASES
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest, digest


def record_release(store: Store, series: Series, version: int, package: Manifest) -> None:
    home = Path(str(series)).resolve() if isinstance(series.target, Folder) else series
    location = f"{home}/v{version}"
    fingerprint = digest([location, package.fingerprint])[:24]
    changes = {"kind": "release", "fingerprint": fingerprint, "facts": {"name": location}}
    record = package.model_copy(update=changes | {"files": {}})
    store.create(f"{RELEASES}/{fingerprint}.json", record.to_bytes())


def is_withdrawn(record: Manifest) -> bool:
    series, version = Series.at(record.facts["name"])
    entry = (index := series.find_index()) and index.get(version)
    return bool(entry and entry.state == "withdrawn")
