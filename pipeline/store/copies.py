"""Writing results to `--out`, without ever losing a file that tagvec did not write."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.errors import InputError
from pipeline.store.artifact import Artifact, open_artifact
from pipeline.store.manifest import MANIFEST

# Lists the files of a copy in progress, so that the next one may clear them.
UNFINISHED = ".tagvec-unfinished.json"


@contextmanager
def replacing(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` if nothing goes wrong."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file; name a file to write")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = (drafts or path.parent) / f".{secrets.token_hex(4)}.{path.name}"
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def protect_inputs(out: Path | None, *inputs: str | Path | None) -> None:
    """Refuse a file to write that the same command reads."""
    if not out or not out.exists():
        return
    for path in inputs:
        if path and Path(path).exists() and out.samefile(path):
            raise InputError(f"{out} is an input of this command; name another file to write")


def check_destination(out: Path, kind: str) -> list[str]:
    """Refuse a folder that holds anything but an earlier result. Returns that result's files."""
    if (out / UNFINISHED).is_file():
        listed = set(json.loads((out / UNFINISHED).read_text()))
        present = {file.relative_to(out).as_posix() for file in out.rglob("*")}
        return list(listed & present)
    if (out / MANIFEST).is_file():
        earlier = open_artifact(out, kind).manifest
        if earlier.folder == ".":
            return [*earlier.files, MANIFEST]
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not an earlier result; name a new or empty folder")
    return []


def copy_artifact(artifact: Artifact, out: Path) -> None:
    """Put the files directly in `out`, then their manifest."""
    manifest = artifact.manifest
    source = artifact.path
    earlier = check_destination(out, manifest.kind)
    write_text(out / UNFINISHED, json.dumps([*earlier, *manifest.files, MANIFEST]))
    for name in (MANIFEST, *earlier):
        (out / name).unlink(missing_ok=True)
    for name in manifest.files:
        (out / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(source / name, out / name)
    with replacing(out / MANIFEST) as draft:
        draft.write_bytes(manifest.model_copy(update={"folder": "."}).to_bytes())
    (out / UNFINISHED).unlink()


def write_text(out: Path, text: str) -> None:
    """Write a UTF-8 file, which appears whole or not at all."""
    with replacing(out) as draft:
        draft.write_text(text, "utf-8", newline="")


def copy_file(source: Path, out: Path) -> None:
    """Copy a file. The copy appears whole or not at all."""
    with replacing(out) as draft:
        shutil.copyfile(source, draft)
