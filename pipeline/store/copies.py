"""Writing files so that each appears whole or not at all. `outputs` has the checks for `--out`."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.errors import InputError
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import MANIFEST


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


def copy_artifact(artifact: Artifact, folder: Path) -> None:
    """Put an artifact's files and manifest directly in a new folder."""
    for name in artifact.manifest.files:
        copy_file(artifact.path / name, folder / name)
    manifest = artifact.manifest.model_copy(update={"folder": "."})
    (folder / MANIFEST).write_bytes(manifest.to_bytes())


def write_text(out: Path, text: str) -> None:
    """Write a UTF-8 file, which appears whole or not at all."""
    with replacing(out) as draft:
        draft.write_text(text, "utf-8", newline="")


def copy_file(source: Path, out: Path) -> None:
    """Copy a file. The copy appears whole or not at all."""
    with replacing(out) as draft:
        shutil.copyfile(source, draft)
