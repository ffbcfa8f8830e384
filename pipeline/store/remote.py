"""The store on S3. Stages work in a local mirror, which holds what this machine has needed."""

import dataclasses
import os
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from pipeline.errors import InputError
from pipeline.store import s3
from pipeline.store.artifact import Artifact
from pipeline.store.copies import replacing
from pipeline.store.local import Store, artifact_folder
from pipeline.store.manifest import MANIFEST, Manifest, digest, file_checksum


def cache_folder() -> Path:
    """The user's cache folder for tagvec, which holds the mirrors of remote stores."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tagvec"


class RemoteStore(Store):
    """A `Store` on S3, whose `root` is the local mirror. `Store` describes the methods."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self.fs = s3.connect("a store")
        super().__init__(cache_folder() / digest(self.url)[:16])

    def read(self, name: str) -> bytes | None:
        with self._s3_errors(), suppress(FileNotFoundError):
            return self.fs.cat_file(f"{self.url}/{name}")
        return None

    def create(self, name: str, content: bytes, private: bool = False) -> None:
        with self._s3_errors():
            try:
                self.fs.pipe_file(f"{self.url}/{name}", content, mode="create")
            except OSError as error:
                if not s3.is_write_conflict(error):
                    raise

    def write(self, name: str, content: bytes) -> None:
        with self._s3_errors():
            self.fs.pipe_file(f"{self.url}/{name}", content)

    def delete(self, name: str) -> None:
        for each in (f"{name}/{MANIFEST}", name):
            with self._s3_errors(), suppress(FileNotFoundError):
                self.fs.rm(f"{self.url}/{each}", recursive=True)
        super().delete(name)

    def names(self, folder: str) -> list[str]:
        with self._s3_errors(), suppress(FileNotFoundError):
            return sorted(Path(path).name for path in self.fs.ls(f"{self.url}/{folder}"))
        return []

    def upload(self, path: Path, name: str) -> None:
        with self._s3_errors():
            self.fs.put_file(str(path), f"{self.url}/{name}")

    def download(self, name: str, path: Path) -> None:
        with replacing(path) as draft, self._s3_errors():
            self.fs.get_file(f"{self.url}/{name}", str(draft))

    def locate(self, name: str) -> str:
        return f"{self.url}/{name}"

    def working_copy(self, name: str) -> Path:
        path = super().working_copy(name)
        if path.name in self.names(name.rpartition("/")[0]):
            self.download(name, path)
        return path

    def share(self, name: str) -> None:
        self.upload(self.root / name, name)

    def usage(self, name: str) -> tuple[int, float]:
        with self._s3_errors():
            files = self.fs.find(f"{self.url}/{name}", detail=True).values()
        size = sum(file["size"] for file in files)
        last_change = max((file["LastModified"].timestamp() for file in files), default=0)
        return size, last_change

    def find(self, kind: str, fingerprint: str) -> Artifact | None:
        artifact = super().find(kind, fingerprint)
        if artifact is None:
            return None
        return dataclasses.replace(artifact, fetch=self._fetch_files)

    def commit(self, manifest: Manifest, replace: bool = False) -> Artifact:
        home = artifact_folder(manifest.kind, manifest.fingerprint)
        folder = f"{home}/{manifest.folder}"
        for name in manifest.files:
            self.upload(self.root / folder / name, f"{folder}/{name}")
        committed = super().commit(manifest, replace)
        if replace:
            for replaced in set(self.names(home)) - {MANIFEST, manifest.folder}:
                self.delete(f"{home}/{replaced}")
        return committed

    def _fetch_files(self, artifact: Artifact, names: Collection[str]) -> None:
        """Download those of these files that the mirror lacks, and verify their checksums."""
        for name in names:
            path = artifact.folder / name
            if path.exists():
                continue
            url = f"{self.url}/{path.relative_to(self.root).as_posix()}"
            with replacing(path) as draft, self._s3_errors():
                self.fs.get_file(url, str(draft))
                if file_checksum(draft) != artifact.manifest.files[name].sha256:
                    raise InputError(f"{url} does not match the checksum in its manifest")
        if len(names) == len(artifact.manifest.files):
            # With its manifest, the mirror's folder opens like any other artifact.
            with replacing(artifact.home / MANIFEST) as draft:
                draft.write_bytes(artifact.manifest.to_bytes())

    def _s3_errors(self) -> AbstractContextManager[None]:
        return s3.reporting_errors(f"the store {self.url}")
