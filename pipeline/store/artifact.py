"""What stages take as input: finished artifacts, and users' own files."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from pipeline.errors import InputError
from pipeline.store.manifest import MANIFEST, Manifest, file_checksum

MADE_BY = {
    "corpus": "tagvec import` or `collect",
    "pairs": "tagvec pairs",
    "vectors": "tagvec train",
    "model": "tagvec fit",
}


class Input(Protocol):
    """Anything that a stage reads: an artifact, one of its files, or a user's file."""

    @property
    def path(self) -> Path: ...

    @property
    def checksum(self) -> str: ...


@dataclass(frozen=True, eq=False)
class InMemory:
    """A program's value in the place of a file."""

    value: Any
    name: str  # what messages call it
    compute_checksum: Callable[[], str]

    @cached_property
    def checksum(self) -> str:
        return self.compute_checksum()

    @property
    def path(self) -> Path:
        """Its name, for messages that name a file."""
        return Path(self.name)

    @property
    def stem(self) -> str:
        """What a release or a split is named after."""
        return self.name.strip("`").rpartition(".")[2]

    def __str__(self) -> str:
        return self.name


Given = Path | InMemory  # a user's file, or a value in its place


@dataclass(frozen=True)
class InputFile:
    """A user's file, with the checksum of its content."""

    path: Path
    checksum: str


@dataclass(frozen=True)
class Artifact:
    """The finished result of a stage: a manifest and the files that it lists."""

    manifest: Manifest
    home: Path  # the folder of the manifest
    fetch: Callable[["Artifact", Collection[str]], None] | None = None  # from a remote store

    @property
    def checksum(self) -> str:
        return self.manifest.checksum

    @property
    def folder(self) -> Path:
        """Where the files belong. Those of a remote artifact may not have been fetched yet."""
        return self.home / self.manifest.folder

    @cached_property
    def path(self) -> Path:
        """`folder`, once every file is known to be there."""
        return self._require_files(self.manifest.files)

    @property
    def fetched_folder(self) -> Path:
        """The manifest's folder, ready for a user to open even if the store is remote."""
        if self.manifest.folder == ".":
            return self.path
        return self.path.parent

    def file(self, name: str) -> "ArtifactFile":
        """One of the files, as an input with a checksum of its own."""
        return ArtifactFile(self, name)

    def files(self, pattern: str) -> list[Path]:
        """The files that match a glob pattern. Of a remote artifact, only these are fetched."""
        names = [name for name in self.manifest.files if Path(name).match(pattern)]
        folder = self._require_files(names)
        return [folder / name for name in names]

    def is_whole(self, names: Collection[str] | None = None) -> bool:
        """Whether these files, or else all, are there and have the checksums in the manifest."""
        files = self.manifest.files
        names = files if names is None else names
        if not all(name in files for name in names):
            return False
        try:
            folder = self._require_files(names)
        except InputError:
            return False
        return all(file_checksum(folder / name) == files[name].sha256 for name in names)

    def damaged(self, name: str) -> InputError:
        """The error to raise for a file that does not match the manifest."""
        return InputError(
            f"{self.home}: {name} is missing or changed; delete the folder and rebuild"
        )

    def _require_files(self, names: Collection[str]) -> Path:
        """Fetch these files if they are remote, check their sizes, and return their folder."""
        if self.fetch:
            self.fetch(self, names)
        for name in names:
            file = self.folder / name
            if not file.is_file() or file.stat().st_size != self.manifest.files[name].size:
                raise self.damaged(name)
        return self.folder


@dataclass(frozen=True)
class ArtifactFile:
    """One file of an artifact, as a stage's input."""

    artifact: Artifact
    name: str

    @property
    def path(self) -> Path:
        return self.artifact.path / self.name

    @property
    def checksum(self) -> str:
        return self.artifact.manifest.files[self.name].sha256


def open_artifact(home: Path, kind: str) -> Artifact:
    """Open a folder written by `--out`, or an artifact's folder in a store."""
    wanted = f"expected the {kind} folder that `{MADE_BY[kind]}` writes"
    if not home.exists():
        raise InputError(f"{home} does not exist; {wanted}")
    if not (home / MANIFEST).is_file():
        cause = f"has no {MANIFEST}, so it is unfinished" if home.is_dir() else "is a file"
        raise InputError(f"{home} {cause}; {wanted}")
    manifest = Manifest.from_bytes((home / MANIFEST).read_bytes(), home / MANIFEST)
    if manifest.kind != kind:
        raise InputError(f"{home} is a {manifest.kind} folder; {wanted}")
    return Artifact(manifest, home)
