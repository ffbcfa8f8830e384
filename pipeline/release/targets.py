"""Where releases are kept: a folder, S3, the Hugging Face Hub, or (to read) any web server."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from pipeline.errors import InputError
from pipeline.store import s3
from pipeline.store.copies import replacing

Change = Callable[[bytes | None], bytes]
SWAP_ATTEMPTS = 50


class Target(ABC):
    def __init__(self, location: str) -> None:
        self.location = location

    @abstractmethod
    def fetch(self, name: str, path: Path) -> bool:
        """Copy a file to `path`, and say if it was there."""

    def read(self, name: str) -> bytes | None:
        with TemporaryDirectory() as folder:
            path = Path(folder, "file")
            return path.read_bytes() if self.fetch(name, path) else None

    def update(self, name: str, change: Change) -> None:
        """Rewrite a file in one step. If someone else did meanwhile, `change` sees their text."""
        if not any(self._swap(name, change) for _ in range(SWAP_ATTEMPTS)):
            raise InputError(f"{self.location}/{name} keeps changing; try again")

    def upload(self, folder: Path, files: Sequence[str], prefix: str) -> None:
        raise self._read_only()

    def remove(self, prefix: str) -> None:
        raise self._read_only()

    def folders(self) -> list[str]:
        raise InputError(f"{self.location} cannot be listed; add a class list's name to it")

    def _swap(self, name: str, change: Change) -> bool:
        raise self._read_only()

    def _read_only(self) -> InputError:
        return InputError(f"{self.location} can only be read; name a folder, s3:// or hf://")


class Folder(Target):
    @property
    def root(self) -> Path:
        return Path(self.location)

    def fetch(self, name: str, path: Path) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            shutil.copyfile(self.root / name, path)
            return True
        return False

    def upload(self, folder: Path, files: Sequence[str], prefix: str) -> None:
        for name in files:
            # Drafts lie beside the release, so a killed upload leaves nothing in it.
            with replacing(self.root / prefix / name, (self.root / prefix).parent) as draft:
                shutil.copyfile(folder / name, draft)
                _sync(draft)

    def remove(self, prefix: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / prefix)

    def folders(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("[!.]*/"))

    def _swap(self, name: str, change: Change) -> bool:
        from filelock import FileLock

        path = self.root / name
        with FileLock(path.with_name(".lock")):
            old = self.read(name)
            if (new := change(old)) != old:
                with replacing(path) as draft:
                    draft.write_bytes(new)
                    _sync(draft)
        return True


class Bucket(Target):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._fs = s3.connect("a release")

    def fetch(self, name: str, path: Path) -> bool:
        with s3.talking_to(self.location), suppress(FileNotFoundError):
            self._fs.get_file(f"{self.location}/{name}", str(path))
            return True
        return False

    def upload(self, folder: Path, files: Sequence[str], prefix: str) -> None:
        with s3.talking_to(self.location):
            for name in files:
                self._fs.put_file(str(folder / name), f"{self.location}/{prefix}/{name}")

    def remove(self, prefix: str) -> None:
        with s3.talking_to(self.location), suppress(FileNotFoundError):
            self._fs.rm(f"{self.location}/{prefix}/", recursive=True)

    def folders(self) -> list[str]:
        with s3.talking_to(self.location), suppress(FileNotFoundError):
            found = self._fs.ls(self.location, detail=True)
            return sorted(Path(each["name"]).name for each in found if each["type"] == "directory")
        return []

    def _swap(self, name: str, change: Change) -> bool:
        url, old, condition = f"{self.location}/{name}", None, {"IfNoneMatch": "*"}
        with s3.talking_to(self.location):
            with suppress(FileNotFoundError):
                # The tag first: if the text is newer than it, the write fails, as it should.
                condition = {"IfMatch": self._fs.info(url)["ETag"]}
                old = self._fs.cat_file(url)
            try:
                if (new := change(old)) != old:
                    self._fs.pipe_file(url, new, **condition)
            except OSError as error:
                if s3.lost_the_race(error):
                    return False
                raise
        return True


class WebFolder(Target):
    def fetch(self, name: str, path: Path) -> bool:
        from pipeline.files.downloads.transfer import MissingError, describe, download

        with suppress(MissingError):
            download(describe(f"{self.location}/{quote(name)}"), path)
            return True
        return False


def open_target(location: str) -> Target:
    scheme, is_url, rest = location.partition("://")
    if not is_url or scheme == "file":
        return Folder(str(Path(rest or location).expanduser()))
    if scheme == "hf":
        from pipeline.release.hub import Hub

        return Hub(location.rstrip("/"))
    if scheme not in ("s3", "http", "https"):
        raise InputError(f"releases are in a folder or at s3://, hf:// or https://, not {location}")
    return (Bucket if scheme == "s3" else WebFolder)(location.rstrip("/"))


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
