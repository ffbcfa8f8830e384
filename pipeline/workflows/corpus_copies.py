"""The store's notes of where `--out` put corpora, by which `forget` finds them again."""

import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pipeline.errors import InputError
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store
from pipeline.store.manifest import MANIFEST, digest, require_known_version
from pipeline.store.output_folder import write_artifact
from pipeline.store.ownership import STORE_MARK

COPIES = "state/copies"
FORMAT_VERSION = 2


class Note(BaseModel):
    """Where a corpus was written. Format 1 is the bare path."""

    format_version: int = FORMAT_VERSION
    path: bytes
    store: bytes | None = None  # where the store then was
    checksum: str | None = None

    model_config = {"ser_json_bytes": "base64", "val_json_bytes": "base64"}


@dataclass(frozen=True)
class Copy:
    """A noted corpus."""

    note: str  # the name of its note in the store
    written_to: Path
    checksum: str | None
    folder: Path | None  # where it is now, if it was found


def copy_corpus(store: Store, corpus: Artifact, out: Path) -> None:
    """Write a corpus to a folder that `forget` will know of."""
    remember_copy(store, corpus, out)
    write_artifact(corpus, out)


def remember_copy(store: Store, corpus: Artifact, folder: Path) -> None:
    """Note that a folder holds this corpus."""
    path = bytes(folder.resolve())
    note = Note(path=path, store=bytes(store.root.resolve()), checksum=corpus.checksum)
    store.write(f"{COPIES}/{digest(path.hex())[:24]}", note.model_dump_json().encode())


def find_copy(store: Store, name: str) -> Copy:
    """Read one of the notes in `COPIES`, and look for its corpus."""
    name = f"{COPIES}/{name}"
    content = store.read(name) or b""
    try:
        note = Note(path=content) if content.startswith(b"/") else Note.model_validate_json(content)
    except ValidationError:
        raise InputError(f"{store.locate(name)}, the note of a corpus, is damaged") from None
    require_known_version(note.format_version, FORMAT_VERSION, store.locate(name))
    path = Path(os.fsdecode(note.path))
    return Copy(name, path, note.checksum, _present_folder(store, path, note))


def _present_folder(store: Store, path: Path, note: Note) -> Path | None:
    """A project that was renamed or copied has the corpus in the same place beside its store."""
    root = store.root.resolve()
    if note.store:
        earlier_roots = [Path(os.fsdecode(note.store))]
    else:
        earlier_roots = [parent / root.name for parent in path.parents]
        if path.exists():
            earlier_roots = [each for each in earlier_roots if (each / STORE_MARK).is_file()][:1]

    for earlier in earlier_roots:
        beside = (root / os.path.relpath(path, earlier)).resolve()
        if (beside / MANIFEST).is_file():
            return beside
    if any((each / STORE_MARK).is_file() for each in earlier_roots):
        return None  # the folder at the noted path is the original project's
    return path if (path / MANIFEST).is_file() else None
