"""Listing, verifying, promoting, rolling back and withdrawing published releases."""

from pipeline.errors import InputError
from pipeline.release.forgotten import mark_stale_releases
from pipeline.release.index import Entry, Index
from pipeline.release.loading import StoredRelease, locate
from pipeline.release.series import Series, all_series
from pipeline.release.targets import open_target
from pipeline.store.local import Store

MAX_REASON_LENGTH = 1000


def list_releases(location: str) -> list[tuple[Series, Index]]:
    """The series at TARGET/NAME, or every series at TARGET."""
    if not _is_root(location):
        series, _ = Series.at(location)
        index = series.find_index()
        if index:
            return [(series, index)]
    found = all_series(open_target(location))
    if not found:
        raise InputError(f"{location} holds no releases")
    return found


def newer_vectors(series: Series, index: Index) -> dict[int, str]:
    """The quick releases whose vectors are outdated, by version, each with the current release."""
    sources: dict[str, Index | None] = {series.name: index}
    outdated = {}
    for entry in index.releases:
        if entry.state != "published" or not entry.vectors_from:
            continue
        name = entry.vectors_from.partition("/")[0]
        if name not in sources:
            sources[name] = Series(series.target, name).find_index()
        source = sources[name]
        latest = source.get(source.latest) if source else None
        if latest and not _has_vectors_of(entry, latest, name):
            outdated[entry.version] = f"{name}/v{latest.version}"
    return outdated


def verify_release(location: str) -> StoredRelease:
    """Check every file of a release against its checksum."""
    release = locate(location, even_if_forgotten=True)
    release.verify()
    return release


def promote_release(store: Store, location: str) -> str:
    """Point `latest` at the named version, and lift any rollback. Returns that release."""
    series, version = Series.at(location)
    if version is None:
        raise InputError(f"name the version to promote, as {series}/vN")
    release = _verified(store, series, version)
    series.promote(version)
    return release


def roll_back(store: Store, location: str) -> str:
    """Point `latest` at the named version, or at the one before. Returns that release."""
    series, version = Series.at(location)
    mark_stale_releases(store, series)
    index = series.index()
    if not version:
        version = index.before(index.latest or 0)
    if not version:
        raise InputError(f"{series} has no earlier release to go back to")
    release = _verified(store, series, version)
    series.roll_back(version)
    return release


def withdraw_release(store: Store, location: str, reason: str) -> tuple[Series, list[str]]:
    """Delete a release's files. Returns its series, and every release that went with it."""
    series, version = Series.at(location)
    if version is None:
        raise InputError(f"name the version to withdraw, as {series}/vN")
    mark_stale_releases(store, series)
    return series, series.withdraw(version, reason[:MAX_REASON_LENGTH])


def _verified(store: Store, series: Series, version: int) -> str:
    """The location of a release that is whole and rests on no forgotten owner."""
    mark_stale_releases(store, series)
    location = f"{series}/v{version}"
    locate(location).verify()
    return location


def _has_vectors_of(quick: Entry, other: Entry, other_series: str) -> bool:
    if quick.vectors and other.vectors:
        return quick.vectors == other.vectors
    return quick.vectors_from == (other.vectors_from or f"{other_series}/v{other.version}")


def _is_root(location: str) -> bool:
    """Whether a URL names only a bucket, a host or a Hub repository, and so no series."""
    scheme, separator, path = location.partition("://")
    if not separator:
        return False
    parts = path.rstrip("/").split("/")
    return len(parts) <= (2 if scheme == "hf" else 1)
