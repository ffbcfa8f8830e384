"""Where releases are kept: a folder, S3, the Hugging Face Hub, or (to read) any web server."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from pipeline.errors import InputError
from pipeline.release.base import Change, Target
from pipeline.store import s3
from pipeline.store.copies import replacing


class Folder(Target):
    """Releases in a local folder."""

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

    def files(self, prefix: str) -> list[str]:
        folder = self.root / prefix
        found = [path for path in folder.rglob("*") if not path.is_dir()]
        return [path.relative_to(folder).as_posix() for path in found]

    def remove(self, prefix: str, files: Sequence[str]) -> None:
        folder = self.root / prefix
        for name in files:
            (folder / name).unlink(missing_ok=True)
        for inner in sorted({Path(name).parent for name in files}, reverse=True):
            with suppress(OSError):  # a folder that still holds a user's files stays
                (folder / inner).rmdir()

    def folders(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("[!.]*/"))

    def _try_update(self, name: str, change: Change) -> bool:
        from filelock import FileLock

        path = self.root / name
        with FileLock(path.with_name(".lock")):
            old = self.read(name)
            new = change(old)
            if new != old:
                with replacing(path) as draft:
                    draft.write_bytes(new)
                    _sync(draft)
        return True


class Bucket(Target):
    """Releases in an S3 bucket."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._fs = s3.connect("a release")

    def fetch(self, name: str, path: Path) -> bool:
        with s3.reporting_errors(self.location), suppress(FileNotFoundError):
            self._fs.get_file(f"{self.location}/{name}", str(path))
            return True
        return False

    def upload(self, folder: Path, files: Sequence[str], prefix: str) -> None:
        with s3.reporting_errors(self.location):
            for name in files:
                self._fs.put_file(str(folder / name), f"{self.location}/{prefix}/{name}")

    def files(self, prefix: str) -> list[str]:
        folder = f"{self.location}/{prefix}/"
        with s3.reporting_errors(self.location), suppress(FileNotFoundError):
            return [f"s3://{key}".removeprefix(folder) for key in self._fs.find(folder)]
        return []

    def remove(self, prefix: str, files: Sequence[str]) -> None:
        for name in files:
            with s3.reporting_errors(self.location), suppress(FileNotFoundError):
                self._fs.rm_file(f"{self.location}/{prefix}/{name}")

    def folders(self) -> list[str]:
        with s3.reporting_errors(self.location), suppress(FileNotFoundError):
            found = self._fs.ls(self.location, detail=True)
            return sorted(Path(each["name"]).name for each in found if each["type"] == "directory")
        return []

    def _try_update(self, name: str, change: Change) -> bool:
        url = f"{self.location}/{name}"
        old = None
        condition = {"IfNoneMatch": "*"}  # write only if the file is still absent
        with s3.reporting_errors(self.location):
            with suppress(FileNotFoundError):
                # The tag first: if the text is newer than it, the write fails, as it should.
                condition = {"IfMatch": self._fs.info(url)["ETag"]}
                old = self._fs.cat_file(url)
            try:
                new = change(old)
                if new != old:
                    self._fs.pipe_file(url, new, **condition)
            except OSError as error:
                if s3.is_write_conflict(error):
                    return False
                raise
        return True


class WebFolder(Target):
    """Releases on a web server, which can only be read."""

    def fetch(self, name: str, path: Path) -> bool:
        from pipeline.files.transfer import MissingError, describe, download

        with suppress(MissingError):
            download(describe(f"{self.location}/{quote(name)}"), path)
            return True
        return False


def open_target(location: str) -> Target:
    """Return the kind of target that a path or URL names."""
    scheme, is_url, rest = location.partition("://")
    if not is_url or scheme == "file":
        return Folder(str(Path(rest or location).expanduser()))
    if scheme == "hf":
        from pipeline.release.hub import Hub

        return Hub(location.rstrip("/"))
    if scheme == "s3":
        return Bucket(location.rstrip("/"))
    if scheme in ("http", "https"):
        return WebFolder(location.rstrip("/"))
    raise InputError(f"releases are in a folder or at s3://, hf:// or https://, not {location}")


def _sync(path: Path) -> None:
    """Wait until the file is on the disk."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
