"""The class lists that the service keeps fresh beside its own: from Params, or from a folder."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from pipeline.classes.formats import detection
from pipeline.errors import InputError
from pipeline.files.locations import file_name, source_files
from pipeline.release.series import series_name_for
from pipeline.service.jobs import Session, config_path, log
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from pipeline.workflows.grid import Grid
from pipeline.workflows.release_configs import for_release, has_own_list

ACCEPTED = "state/class-lists/1"  # a folder for each series; the number is the format version
SUFFIXES = (".txt", ".csv", ".tsv", ".names", ".labels", ".xlsx", ".ods", *detection.SUFFIXES)
MAX_LIST_BYTES = 100 << 20
SETTLED_SECONDS = 10  # a newer file may still be being written


class Accepted(BaseModel):
    """The current version of a series' class list."""

    since: float  # when the series was first accepted
    checksum: str
    stored: str  # the store's copy


def receive(
    session: Session, name: str | None, class_list: str | None, classes: Sequence[str] | None
) -> tuple[str, Path] | None:
    """Check a requested list, and return its series' name and a local copy; None without a list.

    The list is a file (`class_list`) or its lines (`classes`).
    """
    if class_list and classes:
        raise InputError("give class_list or classes, not both")
    if classes and not name:
        raise InputError("give a name for the releases of these classes")
    if class_list:
        content = _read(session, class_list)
    elif classes:
        content = "\n".join(classes).encode()
    else:
        return None
    file = Path(file_name(class_list or "classes.txt"))
    name = name or series_name_for(file.stem)
    stored = f"{session.path}/classes{file.suffix[:10]}"
    session.store.write(stored, content)
    path = session.local_copy(stored)
    try:  # so that a mistake shows before any call to Flickr
        Grid(for_release(session.base, path, name).offline(), session.runner).read_splits()
    except InputError as error:
        # The message names the worker's copy, which the user has never seen.
        raise InputError(str(error).replace(str(path), class_list or "classes")) from None
    return name, path


def accept(session: Session, name: str, path: Path) -> None:
    """Keep a list, so that every later run collects for it and publishes it."""
    base = session.base
    if has_own_list(base) and name == for_release(base).publish.name:
        raise InputError(f"{name} names the config's own releases; choose another name")
    content = path.read_bytes()
    earlier = accepted_lists(session.store).get(name)
    stored = f"{ACCEPTED}/{name}/{_checksum(content)[:24]}{path.suffix}"
    session.store.write(stored, content)
    since = earlier.since if earlier else time.time()
    record = Accepted(since=since, checksum=_checksum(content), stored=stored)
    session.store.write(f"{ACCEPTED}/{name}/list.json", record.model_dump_json().encode())


def accepted_lists(store: Store) -> dict[str, Accepted]:
    """The kept lists by their series' names, the oldest first."""
    lists = {}
    for name in store.names(ACCEPTED):
        if content := store.read(f"{ACCEPTED}/{name}/list.json"):
            lists[name] = Accepted.model_validate_json(content)
    return dict(sorted(lists.items(), key=lambda item: item[1].since))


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
    accepted = {name: each.checksum for name, each in accepted_lists(session.store).items()}
    for name, path in _lists_by_name(fs.ls(folder, detail=False)).items():
        modified = fs.modified(path).timestamp()
        if abs(time.time() - modified) < SETTLED_SECONDS:
            continue
        # A list that is too large is not read here. Its run fails and says why.
        if fs.size(path) <= MAX_LIST_BYTES and accepted.get(name) == _checksum(fs.cat_file(path)):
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


def _read(session: Session, location: str) -> bytes:
    if "://" not in location:
        location = str(config_path().parent / location)
    files = source_files([location], session.store)
    if len(files) > 1 or files[0].size > MAX_LIST_BYTES:
        raise InputError(f"{location} should be one class list of at most 100 MiB")
    with TemporaryDirectory() as folder, files[0].on_disk(Path(folder)) as path:
        return path.read_bytes()


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
