"""Carrying `forget` from the store, which records what it published, to the releases' target.

Each index marks its own releases. `forgotten.json` at the top of the target lists the checksums of
their vectors, by which a copy, or a training that started from them, is recognised.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.release.base import Target
from pipeline.release.files import EXPORTS
from pipeline.release.index import Entry, Index
from pipeline.release.loading import StoredRelease, stored_release
from pipeline.release.provenance import ROTATION, START_FACTS
from pipeline.release.series import Series, all_series
from pipeline.release.targets import Folder
from pipeline.store.lineage import RELEASES, ancestors, is_stale, manifests_in
from pipeline.store.local import Store
from pipeline.store.manifest import Manifest, digest, require_known_version

FORGOTTEN = "forgotten.json"
FORMAT_VERSION = 1

Listed = dict[str, list[str]]  # checksums, by NAME/vN


def forgotten_vectors(target: Target) -> set[str]:
    """The checksums of the vectors, and of their exports, that the target has forgotten."""
    listed = _parse(target, target.read(FORGOTTEN))
    return {checksum for of_release in listed.values() for checksum in of_release}


def clear_vectors(target: Target, checksums: set[str]) -> None:
    """Take vectors off the list, once a training without the owner has given the same ones."""

    def without_them(listed: Listed) -> Listed:
        return {name: each for name, each in listed.items() if checksums.isdisjoint(each)}

    _change(target, without_them)


def _checksums_of(release: StoredRelease) -> set[str]:
    """The checksums of a release's vectors: as published, before their rotation, and exported."""
    vectors = release.about()["vectors"]
    checksums = {vectors["checksum"]}
    if ROTATION in vectors:
        checksums.add(vectors[ROTATION]["from"])
    checksums.update(release.sums[name] for name in EXPORTS.values() if name in release.sums)
    return checksums


def _forget(series: Series, version: int) -> str:
    entry = series.index().releases[version - 1]
    try:
        checksums = _checksums_of(stored_release(series, entry))
    except InputError:  # an unfinished or damaged release must be marked all the same
        checksums = {entry.vectors} if entry.vectors else set()
    # The list comes first, since a second run skips a release that is marked.
    _change(series.target, lambda listed: listed | {f"{series.name}/v{version}": sorted(checksums)})
    series.mark_forgotten(version)
    return f"{series}/v{version}"


def _resting_on(target: Target, forgotten: set[str]) -> list[tuple[Series, int]]:
    """The unmarked releases that hold forgotten vectors, or were trained on from them."""
    found = []
    for series, index in all_series(target):
        for entry in index.releases:
            if entry.state != "published" or entry.forgotten:
                continue
            try:
                release = stored_release(series, entry)
                vectors = release.about()["vectors"]
            except InputError:
                continue  # nobody can load a release that is this damaged
            starts = {vectors[key]["checksum"] for key in START_FACTS if key in vectors}
            if forgotten & (_checksums_of(release) | starts):
                found.append((series, entry.version))
    return found


def _change(target: Target, change: Callable[[Listed], Listed]) -> None:
    def rewrite(text: bytes | None) -> bytes:
        content = {"format_version": FORMAT_VERSION, "vectors": change(_parse(target, text))}
        return json.dumps(content, indent=1).encode()

    target.update(FORGOTTEN, rewrite)


def _parse(target: Target, text: bytes | None) -> Listed:
    if text is None:
        return {}
    source = f"{target.location}/{FORGOTTEN}"
    try:
        content = json.loads(text)
        version, listed = int(content["format_version"]), dict(content["vectors"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{source} is damaged, or is not tagvec's") from None
    require_known_version(version, FORMAT_VERSION, source)
    return listed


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
    """Mark what the store knows to be stale, and all at the target that rests on its vectors.

    Returns the locations of the newly marked.
    """
    index = series.find_index() or Index()
    marked = []
    for version in sorted(stale_versions(store, series, index)):
        if not index.releases[version - 1].forgotten:
            marked.append(_forget(series, version))
    while marked and (heirs := _resting_on(series.target, forgotten_vectors(series.target))):
        for other, version in heirs:
            marked.append(_forget(other, version))
    return marked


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
    entry = (series.find_index() or Index()).get(version)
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
