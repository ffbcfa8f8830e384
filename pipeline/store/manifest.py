"""The manifest: what an artifact holds and how it was made."""

import hashlib
import json
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel

from pipeline.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


class DamagedManifestError(InputError):
    """A manifest that cannot be read."""


def digest(value: object) -> str:
    """The SHA-256 of a value written as JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_checksum(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stays_inside(name: str) -> str:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise ValueError("a path outside the artifact")
    return name


# A relative path that cannot lead out of its folder.
InnerPath = Annotated[str, AfterValidator(_stays_inside)]


class FileEntry(BaseModel):
    """What a manifest records about one file."""

    sha256: str
    size: int


class Notice(BaseModel, frozen=True):
    """Something a user should know about a result, and the classes or words it concerns."""

    message: str
    names: tuple[str, ...] = ()


class Manifest(BaseModel):
    """The description of a finished artifact, stored as `manifest.json`."""

    format_version: int = FORMAT_VERSION
    kind: str
    fingerprint: str
    revision: int
    settings: dict[str, Any]
    inputs: dict[str, str]  # each input's checksum
    folder: InnerPath  # where the files are, relative to the manifest
    files: dict[InnerPath, FileEntry]
    facts: dict[str, Any]
    dropped: dict[str, int]  # how many records or words were left out, by reason
    notices: list[Notice]
    seconds: float

    @property
    def checksum(self) -> str:
        """A checksum of the files alone, so equal results share everything built from them."""
        return digest({name: entry.sha256 for name, entry in self.files.items()})

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    @classmethod
    def from_bytes(cls, content: bytes, source: object) -> Self:
        """Parse a manifest, or refuse a damaged or newer one. Errors name `source`."""
        try:
            require_known_version(json.loads(content)["format_version"], FORMAT_VERSION, source)
            return cls.model_validate_json(content)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            message = f"{source} is damaged, or is not a tagvec manifest"
            raise DamagedManifestError(message) from None


def require_known_version(version: int, known: int, source: object) -> None:
    """Refuse a file whose format is newer than this tagvec can read."""
    if version > known:
        raise InputError(
            f"{source} has format version {version}, and this tagvec reads up to {known}; "
            "upgrade tagvec"
        )


def list_files(folder: Path) -> dict[str, FileEntry]:
    """The checksum and size of every file under a folder, by relative path."""
    entries = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            name = path.relative_to(folder).as_posix()
            entries[name] = FileEntry(sha256=file_checksum(path), size=path.stat().st_size)
    return entries
