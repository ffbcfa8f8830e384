"""Listing, verifying, rolling back and withdrawing published releases."""

from pipeline.errors import InputError
from pipeline.release.index import Index
from pipeline.release.loading import StoredRelease, locate
from pipeline.release.series import Series, all_series
from pipeline.release.targets import open_target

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


def verify_release(location: str) -> StoredRelease:
    """Check every file of a release against its checksum."""
    release = locate(location)
    release.verify()
    return release


def roll_back(location: str) -> str:
    """Point `latest` at the named version, or at the one before. Returns that release."""
    series, version = Series.at(location)
    index = series.index()
    if not version:
        version = index.before(index.latest or 0)
    if not version:
        raise InputError(f"{series} has no earlier release to go back to")
    release = f"{series}/v{version}"
    verify_release(release)
    series.move_latest(version)
    return release


def withdraw_release(location: str, reason: str) -> tuple[Series, list[str]]:
    """Delete a release's files. Returns its series, and every release that went with it."""
    series, version = Series.at(location)
    if version is None:
        raise InputError(f"name the version to withdraw, as {series}/vN")
    return series, series.withdraw(version, reason[:MAX_REASON_LENGTH])


def _is_root(location: str) -> bool:
    """Whether a URL names only a bucket, a host or a Hub repository, and so no series."""
    scheme, separator, path = location.partition("://")
    if not separator:
        return False
    parts = path.rstrip("/").split("/")
    return len(parts) <= (2 if scheme == "hf" else 1)
