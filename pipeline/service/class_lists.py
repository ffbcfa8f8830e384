"""How a class list becomes a job: from Params, or from the watched folder."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pipeline.errors import InputError
from pipeline.files.locations import file_name, source_files
from pipeline.release.series import name_from
from pipeline.service.jobs import Job, Session, config_path, log
from pipeline.store.manifest import digest

ACCEPTED = "state/lists"  # by name, the checksum of the last list that became a job
SUFFIXES = (".txt", ".csv", ".tsv")
MAX_LIST_BYTES = 100 << 20
SETTLED_SECONDS = 10  # a newer file may still be being written


def accept(name: str | None, class_list: str | None, classes: Sequence[str] | None) -> Session:
    """Check a list and copy it into the store. Without one, the job is for the config's own."""
    if class_list and classes:
        raise InputError("give class_list or classes, not both")
    if classes and not name:
        raise InputError("give a name for the releases of these classes")
    session, job = Session.open(), Job(name=name)
    if class_list:
        content, stem = _read(session, class_list), Path(file_name(class_list))
        job = Job(name=name or name_from(stem.stem), classes=f"classes{stem.suffix[:10]}")
    elif classes:
        content, job.classes = "\n".join(classes).encode(), "classes.txt"
    if job.classes:
        session.store.write(f"{session.path}/{job.classes}", content)
    session = session.saved(job)
    try:
        _ = session.grid.splits  # a mistake should show before any call to Flickr
    except InputError as error:
        raise InputError(
            str(error).replace(str(session.classes), class_list or "classes")
        ) from None
    if job.classes:
        session.store.write(f"{ACCEPTED}/{job.name}", _checksum(content))
    return session


def dropped_lists() -> list[dict[str, Any]]:
    """A run id and Params for each new or changed list in the watched folder."""
    import fsspec

    session = Session.open()
    runs: dict[str, dict[str, Any]] = {}
    if not (watched := session.base.service.watch):
        return []
    fs, folder = fsspec.core.url_to_fs(watched, use_listings_cache=False)
    for path in sorted(fs.ls(folder, detail=False) if fs.exists(folder) else []):
        file = Path(path)
        if file.suffix.lower() not in SUFFIXES or file.name.startswith((".", "~")):
            log.info("ignored %r: a class list ends in %s", file.name, ", ".join(SUFFIXES))
            continue
        changed, name = fs.modified(path).timestamp(), name_from(file.stem)
        if name in runs:
            log.warning("ignored %r: another file has the name %s", file.name, name)
            continue
        accepted = session.store.read(f"{ACCEPTED}/{name}")
        is_known = fs.size(path) <= MAX_LIST_BYTES and accepted == _checksum(fs.cat_file(path))
        runs[name] = {}
        if not is_known and abs(time.time() - changed) >= SETTLED_SECONDS:
            runs[name] = {
                # The same file gives the same id, so a bad one fails once, not at every look.
                "trigger_run_id": f"list-{digest([path, changed])[:16]}",
                "conf": {"name": name, "class_list": f"{watched.rstrip('/')}/{file.name}"},
            }
    return list(filter(None, runs.values()))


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
