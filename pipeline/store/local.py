"""The store as a local folder.

tagvec-store.json                          marks the folder as a store
artifacts/KIND/FINGERPRINT/manifest.json   written last; the first one wins
artifacts/KIND/FINGERPRINT/ATTEMPT/...     the files
state/                                     what may change
work/                                      what unfinished stages pass on
"""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from pipeline.errors import InputError
from pipeline.store.artifact import Artifact, Given, InMemory, Input, InputFile, open_artifact
from pipeline.store.checksums import remembered_checksum
from pipeline.store.copies import copy_file, replacing
from pipeline.store.manifest import MANIFEST, DamagedManifestError, Manifest
from pipeline.store.ownership import GENERATED_NAME, STORE_MARK

WORK = "work"
JOBS = "jobs"
MARK_CONTENT = b'{"format_version": 1}\n'
GITIGNORE = b"*\n"


class Store:
    """Artifacts and state under one folder. A `name` is a path relative to that folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files_read: set[Path] = set()  # users' files, which no output may replace

    def read(self, name: str) -> bytes | None:
        """A file's content, or None if there is no such file."""
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError:
            return None

    def create(self, name: str, content: bytes, private: bool = False) -> None:
        """Write a whole file, unless someone else wrote it first."""
        path = self._writable_path(name)
        with NamedTemporaryFile(prefix=".", dir=path.parent) as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).chmod(0o600 if private else 0o644)
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)

    def write(self, name: str, content: bytes) -> None:
        """Write a whole file, in place of any that is there."""
        with replacing(self._writable_path(name)) as draft:
            draft.write_bytes(content)

    def delete(self, name: str) -> None:
        """Remove a file or a folder, if it is there."""
        path = self.root / name
        if path.is_dir():
            (path / MANIFEST).unlink(missing_ok=True)  # first, so that what is left is unfinished
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def names(self, folder: str) -> list[str]:
        """The sorted names in a folder, without hidden ones; none if the folder is missing."""
        return sorted(path.name for path in (self.root / folder).glob("[!.]*"))

    def generated_names(self, folder: str) -> list[str]:
        """The names in a folder that tagvec gave, and that it may therefore delete."""
        return [name for name in self.names(folder) if GENERATED_NAME.fullmatch(name)]

    def upload(self, path: Path, name: str) -> None:
        """Copy a file from this machine into the store."""
        copy_file(path, self._writable_path(name))

    def download(self, name: str, path: Path) -> None:
        """Copy a file from the store to this machine."""
        copy_file(self.root / name, path)

    def locate(self, name: str) -> str:
        """How to tell a user where a file is."""
        return str(self.root / name)

    def working_copy(self, name: str) -> Path:
        """Where this machine reads and writes a file. Others see it after `share`."""
        return self._writable_path(name)

    def share(self, name: str) -> None:
        """Publish the working copy. In a local store it is the file itself, so nothing is done."""

    def usage(self, name: str) -> tuple[int, float]:
        """The bytes under a name, and when any of them last changed."""
        top = self.root / name
        stats = [path.stat() for path in (top, *top.rglob("*"))]
        size = sum(each.st_size for each in stats if stat.S_ISREG(each.st_mode))
        last_change = max(each.st_mtime for each in stats)
        return size, last_change

    def local_state(self, name: str) -> Path:
        """A folder for what concerns only this machine, even if the store is remote."""
        return self._folder(f"state/{name}")

    def local_work(self) -> Path:
        """A folder on this machine for files that only a running task needs."""
        return self._folder(f"{WORK}/local")

    def all(self, kind: str) -> Iterator[Artifact]:
        """Every finished artifact of a kind whose manifest can be read."""
        for fingerprint in self.generated_names(f"artifacts/{kind}"):
            try:
                artifact = self.find(kind, fingerprint)
            except DamagedManifestError:
                continue  # whoever needs this one is told by `find`
            if artifact:
                yield artifact

    def find(self, kind: str, fingerprint: str) -> Artifact | None:
        """The finished artifact with this fingerprint, or None."""
        home = artifact_folder(kind, fingerprint)
        content = self.read(f"{home}/{MANIFEST}")
        if content is None:
            return None
        manifest = Manifest.from_bytes(content, self.root / home / MANIFEST)
        return Artifact(manifest, self.root / home)

    @contextmanager
    def attempt(self, kind: str, fingerprint: str) -> Iterator[Path]:
        """An empty folder to build in. Attempts on one machine take turns."""
        from filelock import FileLock

        home = self._folder(artifact_folder(kind, fingerprint))
        with FileLock(self.local_state("locks") / fingerprint):
            self._remove_unused_attempts(kind, fingerprint)
            folder = home / secrets.token_hex(6)
            folder.mkdir()
            try:
                yield folder
            finally:
                self._remove_unused_attempts(kind, fingerprint)

    def clear_attempts(self, kind: str) -> None:
        """Remove what killed runs left on this machine, after waiting for running ones."""
        for fingerprint in Store(self.root).generated_names(f"artifacts/{kind}"):
            with self.attempt(kind, fingerprint):  # takes the lock and cleans up
                pass

    def commit(self, manifest: Manifest, replace: bool = False) -> Artifact:
        """Finish an attempt and return the artifact: the first one committed, unless `replace`."""
        home = artifact_folder(manifest.kind, manifest.fingerprint)
        if replace:
            self.write(f"{home}/{MANIFEST}", manifest.to_bytes())
        else:
            self.create(f"{home}/{MANIFEST}", manifest.to_bytes())
        committed = self.find(manifest.kind, manifest.fingerprint)
        assert committed is not None
        return committed

    def input_file(self, path: Given) -> Input:
        """Check that a user's file is there, and take its checksum."""
        if isinstance(path, InMemory):
            return path
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if not path.is_file():
            raise InputError(f"{path} is not a plain file")
        self.files_read.add(path)
        return InputFile(path, remembered_checksum(path, self._folder("state")))

    def input_artifact(self, home: Path, kind: str) -> Artifact:
        """Open a user's folder, which unlike the store's may have been edited since."""
        artifact = open_artifact(home, kind)
        for name, entry in artifact.manifest.files.items():
            if self.input_file(artifact.path / name).checksum != entry.sha256:
                raise artifact.damaged(name)
        return artifact

    def _writable_path(self, name: str) -> Path:
        """The local path of a file, once its folder exists."""
        folder, _, file_name = name.rpartition("/")
        return self._folder(folder) / file_name

    def _folder(self, name: str) -> Path:
        """The local path of a folder, which is created if it is missing."""
        if not self.root.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            (self.root / STORE_MARK).write_bytes(MARK_CONTENT)
            (self.root / ".gitignore").write_bytes(GITIGNORE)  # it holds the owner key
        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _remove_unused_attempts(self, kind: str, fingerprint: str) -> None:
        committed = self.find(kind, fingerprint)
        for entry in (self.root / artifact_folder(kind, fingerprint)).iterdir():
            if entry.is_file() and entry.name != MANIFEST:
                entry.unlink()  # the draft of a manifest
            elif entry.is_dir() and not (committed and entry == committed.folder):
                shutil.rmtree(entry, ignore_errors=True)


def artifact_folder(kind: str, fingerprint: str) -> str:
    """The name in a store of the folder that holds an artifact's manifest."""
    return f"artifacts/{kind}/{fingerprint}"
