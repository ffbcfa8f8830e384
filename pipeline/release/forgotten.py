"""What a target knows of forgotten owners, so that it holds for those who do not share a store.

Each index marks its own releases. `forgotten.json` at the top of the target lists the checksums of
their vectors, by which a copy, or a training that started from them, is recognised.
"""

import json
from collections.abc import Callable, Iterable

from pipeline.errors import InputError
from pipeline.release.base import Target
from pipeline.release.files import EXPORTS
from pipeline.release.loading import StoredRelease, stored_release
from pipeline.release.provenance import START_FACTS
from pipeline.release.series import Series, all_series
from pipeline.release.spaces import ROTATION
from pipeline.store.manifest import require_known_version

FORGOTTEN = "forgotten.json"
FORMAT_VERSION = 1

Listed = dict[str, list[str]]  # checksums, by NAME/vN


def forget_releases(series: Series, versions: Iterable[int]) -> list[str]:
    """Mark releases, and all at their target that rest on their vectors. Return their locations."""
    marked = []
    for version in versions:
        marked.append(_forget(series, version))
    while marked:
        heirs = _resting_on(series.target, forgotten_vectors(series.target))
        if not heirs:
            break
        for other, version in heirs:
            marked.append(_forget(other, version))
    return marked


def forgotten_vectors(target: Target) -> set[str]:
    """The checksums of the vectors, and of their exports, that the target has forgotten."""
    checksums: set[str] = set()
    for of_release in _parse(target, target.read(FORGOTTEN)).values():
        checksums.update(of_release)
    return checksums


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
