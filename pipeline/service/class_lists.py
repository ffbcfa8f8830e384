"""How a class list becomes a job: from Params, or from the watched folder."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pipeline.classes.formats import detection
from pipeline.errors import InputError
from pipeline.files.locations import file_name, source_files
from pipeline.release.series import series_name_for
from pipeline.service.jobs import Job, Session, config_path, log
from pipeline.store.manifest import digest

ACCEPTED = "state/lists"  # by name, the checksum of the last list that became a job
SUFFIXES = (".txt", ".csv", ".tsv", ".names", ".labels", ".xlsx", ".ods", *detection.SUFFIXES)
MAX_LIST_BYTES = 100 << 20
SETTLED_SECONDS = 10  # a newer file may still be being written


def accept(name: str | None, class_list: str | None, classes: Sequence[str] | None) -> Session:
    """Check a class list, copy it into the store and start a job for it.

    The list is a file (`class_list`) or its lines (`classes`). Without either, the job uses the
    config's own list.
    """
    if class_list and classes:
        raise InputError("give class_list or classes, not both")
    if classes and not name:
        raise InputError("give a name for the releases of these classes")
    session = Session.open()
    job = Job(name=name)
    if class_list:
        content = _read(session, class_list)
        file = Path(file_name(class_list))
        job = Job(name=name or series_name_for(file.stem), classes=f"classes{file.suffix[:10]}")
    elif classes:
        content = "\n".join(classes).encode()
        job = Job(name=name, classes="classes.txt")
    if job.classes:
        session.store.write(f"{session.path}/{job.classes}", content)
    session = session.save_job(job)
    _check_classes(session, shown_as=class_list or "classes")
    if job.classes:
        session.store.write(f"{ACCEPTED}/{job.name}", _checksum(content))
    return session


def runs_for_changed_lists() -> list[dict[str, Any]]:
    """Return a run id and Params for each new or changed list in the watched folder."""
    import fsspec

    session = Session.open()
    watched = session.base.service.watch
    if not watched:
        return []
    fs, folder = fsspec.core.url_to_fs(watched, use_listings_cache=False)
    if not fs.exists(folder):
        return []

    runs = []
    for name, path in _lists_by_name(fs.ls(folder, detail=False)).items():
        modified = fs.modified(path).timestamp()
        if abs(time.time() - modified) < SETTLED_SECONDS:
            continue
        accepted = session.store.read(f"{ACCEPTED}/{name}")
        # A list that is too large is not read here. Its run fails and says why.
        if fs.size(path) <= MAX_LIST_BYTES and accepted == _checksum(fs.cat_file(path)):
            continue
        # The same file gives the same id, so a bad one fails once, not at every look.
        run_id = f"list-{digest([path, modified])[:16]}"
        location = f"{watched.rstrip('/')}/{Path(path).name}"
        runs.append({"trigger_run_id": run_id, "conf": {"name": name, "class_list": location}})
    return runs


def _lists_by_name(paths: Sequence[str]) -> dict[str, str]:
    """Pick the class lists among a folder's files, keyed by the name of their releases."""
    lists: dict[str, str] = {}
    for path in sorted(paths):
        file = Path(path)
        if file.suffix.lower() not in SUFFIXES or file.name.startswith((".", "~")):
            log.info("ignored %r: a class list ends in %s", file.name, ", ".join(SUFFIXES))
            continue
        name = series_name_for(file.stem)
        if name in lists:
            log.warning("ignored %r: another file has the name %s", file.name, name)
            continue
        lists[name] = path
    return lists


def _check_classes(session: Session, shown_as: str) -> None:
    """Read the job's classes, so that a mistake shows before any call to Flickr."""
    try:
        session.grid.read_splits()
    except InputError as error:
        # The message names the worker's copy, which the user has never seen.
        message = str(error).replace(str(session.classes), shown_as)
        raise InputError(message) from None


def _read(session: Session, location: str) -> bytes:
    if "://" not in location:
        location = str(config_path().parent / location)
    files = source_files([location], session.store)
    if len(files) > 1 or files[0].size > MAX_LIST_BYTES:
        raise InputError(f"{location} should be one class list of at most 100 MiB")
    with TemporaryDirectory() as folder, files[0].on_disk(Path(folder)) as path:
        return path.read_bytes()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
