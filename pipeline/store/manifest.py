"""The manifest: what an artifact holds and how it was made."""

import hashlib
import json
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel

from pipeline.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stays_inside(name: str) -> str:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise ValueError("a path outside the artifact")
    return name


InnerPath = Annotated[str, AfterValidator(_stays_inside)]


class FileEntry(BaseModel):
    sha256: str
    size: int


class Notice(BaseModel, frozen=True):
    """Something a user should know about a result, and the classes or words it concerns."""

    message: str
    names: tuple[str, ...] = ()


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: str
    fingerprint: str
    revision: int
    settings: dict[str, Any]
    inputs: dict[str, str]
    folder: InnerPath  # where the files are, relative to the manifest
    files: dict[InnerPath, FileEntry]
    facts: dict[str, Any]
    dropped: dict[str, int]
    notices: list[Notice]
    seconds: float

    @property
    def checksum(self) -> str:
        """Depends on the files alone, so equal results share everything built from them."""
        return digest({name: entry.sha256 for name, entry in self.files.items()})

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    @classmethod
    def from_bytes(cls, content: bytes, source: object) -> Self:
        try:
            version = json.loads(content)["format_version"]
            if version <= FORMAT_VERSION:
                return cls.model_validate_json(content)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{source} is damaged, or is not a tagvec manifest") from None
        raise _too_new(version, FORMAT_VERSION, source)


def require_known_version(version: int, known: int, source: object) -> None:
    if version > known:
        raise _too_new(version, known, source)


def _too_new(version: int, known: int, source: object) -> InputError:
    return InputError(
        f"{source} has format version {version}, and this tagvec reads up to {known}; "
        "upgrade tagvec"
    )


def list_files(folder: Path) -> dict[str, FileEntry]:
    return {
        path.relative_to(folder).as_posix(): FileEntry(
            sha256=file_checksum(path), size=path.stat().st_size
        )
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
