"""The store as a local folder.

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
from pipeline.store.artifact import Artifact, InputFile, open_artifact
from pipeline.store.checksums import remembered_checksum
from pipeline.store.copies import copy_file, replacing
from pipeline.store.manifest import MANIFEST, Manifest

WORK, JOBS = "work", "jobs"


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError:
            return None

    def create(self, name: str, content: bytes, private: bool = False) -> None:
        """Write a whole file, unless someone else wrote it first."""
        path = self._folder(name.rpartition("/")[0]).joinpath(Path(name).name)
        with NamedTemporaryFile(prefix=".", dir=path.parent) as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).chmod(0o600 if private else 0o644)
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)

    def write(self, name: str, content: bytes) -> None:
        """Write a whole file, in place of any that is there."""
        with replacing(self._folder(name.rpartition("/")[0]) / Path(name).name) as draft:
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
        return sorted(path.name for path in (self.root / folder).glob("[!.]*"))

    def upload(self, path: Path, name: str) -> None:
        self._folder(name.rpartition("/")[0])
        copy_file(path, self.root / name)

    def download(self, name: str, path: Path) -> None:
        copy_file(self.root / name, path)

    def locate(self, name: str) -> str:
        """How to tell a user where a file is."""
        return str(self.root / name)

    def working_copy(self, name: str) -> Path:
        """Where this machine reads and writes a file. Others see it after `share`."""
        return self._folder(name.rpartition("/")[0]) / Path(name).name

    def share(self, name: str) -> None:
        """A local store's working copy is the file itself."""

    def usage(self, name: str) -> tuple[int, float]:
        """The bytes under a name, and when any of them last changed."""
        stats = [path.stat() for path in (self.root / name, *(self.root / name).rglob("*"))]
        sizes = (each.st_size for each in stats if stat.S_ISREG(each.st_mode))
        return sum(sizes), max(each.st_mtime for each in stats)

    def local_state(self, name: str) -> Path:
        """A folder for what concerns only this machine, even if the store is remote."""
        return self._folder(f"state/{name}")

    def local_work(self) -> Path:
        """A folder on this machine for files that only a running task needs."""
        return self._folder(f"{WORK}/local")

    def all(self, kind: str) -> Iterator[Artifact]:
        return filter(None, (self.find(kind, name) for name in self.names(f"artifacts/{kind}")))

    def find(self, kind: str, fingerprint: str) -> Artifact | None:
        home = home_of(kind, fingerprint)
        content = self.read(f"{home}/{MANIFEST}")
        if content is None:
            return None
        return Artifact(Manifest.from_bytes(content, self.root / home / MANIFEST), self.root / home)

    @contextmanager
    def attempt(self, kind: str, fingerprint: str) -> Iterator[Path]:
        """An empty folder to build in. Attempts on one machine take turns."""
        from filelock import FileLock

        home = self._folder(home_of(kind, fingerprint))
        with FileLock(self.local_state("locks") / fingerprint):
            self._remove_losers(kind, fingerprint)
            folder = home / secrets.token_hex(6)
            folder.mkdir()
            try:
                yield folder
            finally:
                self._remove_losers(kind, fingerprint)

    def clear_attempts(self, kind: str) -> None:
        """Remove what killed runs left on this machine, after waiting for running ones."""
        for fingerprint in Store.names(self, f"artifacts/{kind}"):
            with self.attempt(kind, fingerprint):
                pass

    def commit(self, manifest: Manifest, replace: bool = False) -> Artifact:
        """Finish an attempt and return the winner: the first to finish, unless `replace`."""
        home = home_of(manifest.kind, manifest.fingerprint)
        (self.write if replace else self.create)(f"{home}/{MANIFEST}", manifest.to_bytes())
        winner = self.find(manifest.kind, manifest.fingerprint)
        assert winner is not None
        return winner

    def input_file(self, path: Path) -> InputFile:
        if not path.is_file():
            raise InputError(
                f"{path} {'is not a plain file' if path.exists() else 'does not exist'}"
            )
        return InputFile(path, remembered_checksum(path, self._folder("state")))

    def input_artifact(self, home: Path, kind: str) -> Artifact:
        """Open a user's folder, which unlike the store's may have been edited since."""
        artifact = open_artifact(home, kind)
        for name, entry in artifact.manifest.files.items():
            if self.input_file(artifact.path / name).checksum != entry.sha256:
                raise artifact.damaged(name)
        return artifact

    def _folder(self, name: str) -> Path:
        if not self.root.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            (self.root / ".gitignore").write_text("*\n")  # it holds the owner key
        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _remove_losers(self, kind: str, fingerprint: str) -> None:
        winner = self.find(kind, fingerprint)
        for entry in (self.root / home_of(kind, fingerprint)).iterdir():
            if entry.is_file() and entry.name != MANIFEST:
                entry.unlink()  # the draft of a manifest
            elif entry.is_dir() and not (winner and entry == winner.folder):
                shutil.rmtree(entry, ignore_errors=True)


def home_of(kind: str, fingerprint: str) -> str:
    return f"artifacts/{kind}/{fingerprint}"
