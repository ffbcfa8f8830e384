"""Telling tagvec's files from a user's.

The rule: tagvec deletes or replaces only what it can show that it wrote, or the single file that
the user named as output and that is not an input. This module holds what counts as showing it.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from pipeline.errors import InputError
from pipeline.store.manifest import MANIFEST, Manifest, file_checksum

STORE_MARK = "tagvec-store.json"
STORE_FOLDERS = ("artifacts", "jobs", "reports", "state", "work")
# The names that tagvec gives in a store's `work`, `jobs` and `artifacts/KIND`.
GENERATED_NAME = re.compile(r"[\da-f]{24}|[\da-f]{16}|local")
# The checksums of what was written into a folder that has no manifest.
RECORD = ".tagvec-files.json"
# Lists the files that are being swapped, so that a killed swap can be done again.
UNFINISHED = ".tagvec-unfinished.json"
# Beside a classifier's artifact, which holds no paths.
VECTORS_PATH = "vectors-path.txt"
RELEASE_FILES = ("SHA256SUMS", "release.json")
RELEASE_INDEX = "index.json"


def manifest_in(folder: Path) -> Manifest | None:
    """The manifest of a folder that `--out` wrote, or None if the folder is anything else."""
    try:
        manifest = Manifest.from_bytes((folder / MANIFEST).read_bytes(), folder)
    except (OSError, InputError):
        return None
    return manifest if manifest.folder == "." else None


def artifact_names(manifest: Manifest) -> list[str]:
    """Every file of an artifact's copy."""
    beside = [VECTORS_PATH] if manifest.kind == "model" else []
    return [*manifest.files, *beside, MANIFEST]


def read_record(folder: Path) -> dict[str, str]:
    """By name, the checksums of the files that tagvec wrote into a folder of results."""
    try:
        return dict(json.loads((folder / RECORD).read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def record_text(checksums: Mapping[str, str]) -> str:
    """The content that `read_record` reads."""
    return json.dumps({"format_version": 1, "files": checksums}, indent=1)


def unfinished_names(folder: Path) -> list[str]:
    """The files in a folder that a killed swap was replacing."""
    if not (folder / UNFINISHED).is_file():
        return []
    listed = set(json.loads((folder / UNFINISHED).read_bytes()))
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*")}
    return sorted(listed & present)


def is_unchanged(path: Path, checksum: str | None) -> bool:
    """Whether a file is still the one that was written with this checksum."""
    return checksum is not None and path.is_file() and file_checksum(path) == checksum


def refuse_protected(out: Path) -> None:
    """Refuse an output that would change a store, a release or the copy of an artifact."""
    path = out.resolve()
    for folder in path.parents:
        owner = _owner_of(folder, path.relative_to(folder))
        if owner:
            raise InputError(f"{out} is part of the {owner} at {folder}; write somewhere else")
    if _is_release(path):
        raise InputError(f"{out} is a release, which never changes; write somewhere else")


def _owner_of(folder: Path, inner: Path) -> str | None:
    """What `folder` is, if the path `inner` belongs to it."""
    if inner.parts[0] in (STORE_MARK, *STORE_FOLDERS) and (folder / STORE_MARK).is_file():
        return "store"
    if _is_release(folder):
        return "release"
    if inner.name == RELEASE_INDEX and len(inner.parts) == 1 and _is_series(folder):
        return "releases"
    manifest = manifest_in(folder)
    if manifest and inner.as_posix() in artifact_names(manifest):
        return f"{manifest.kind} folder"
    return None


def _is_release(folder: Path) -> bool:
    return all((folder / name).is_file() for name in RELEASE_FILES)


def _is_series(folder: Path) -> bool:
    try:
        return {"releases", "checksum"} <= set(json.loads((folder / RELEASE_INDEX).read_bytes()))
    except (OSError, ValueError, TypeError):
        return False
