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
from pipeline.store.local import Store, home_of
from pipeline.store.manifest import MANIFEST, Manifest, digest, file_checksum


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tagvec"


class RemoteStore(Store):
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self.fs = s3.connect("a store")
        super().__init__(cache_folder() / digest(self.url)[:16])

    def read(self, name: str) -> bytes | None:
        with self._talking(), suppress(FileNotFoundError):
            return self.fs.cat_file(f"{self.url}/{name}")
        return None

    def create(self, name: str, content: bytes, private: bool = False) -> None:
        with self._talking():
            try:
                self.fs.pipe_file(f"{self.url}/{name}", content, mode="create")
            except OSError as error:
                if not s3.lost_the_race(error):
                    raise

    def write(self, name: str, content: bytes) -> None:
        with self._talking():
            self.fs.pipe_file(f"{self.url}/{name}", content)

    def delete(self, name: str) -> None:
        for each in (f"{name}/{MANIFEST}", name):
            with self._talking(), suppress(FileNotFoundError):
                self.fs.rm(f"{self.url}/{each}", recursive=True)
        super().delete(name)

    def names(self, folder: str) -> list[str]:
        with self._talking(), suppress(FileNotFoundError):
            return sorted(Path(path).name for path in self.fs.ls(f"{self.url}/{folder}"))
        return []

    def upload(self, path: Path, name: str) -> None:
        with self._talking():
            self.fs.put_file(str(path), f"{self.url}/{name}")

    def download(self, name: str, path: Path) -> None:
        with replacing(path) as draft, self._talking():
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
        with self._talking():
            files = self.fs.find(f"{self.url}/{name}", detail=True).values()
        changes = (file["LastModified"].timestamp() for file in files)
        return sum(file["size"] for file in files), max(changes, default=0)

    def find(self, kind: str, fingerprint: str) -> Artifact | None:
        artifact = super().find(kind, fingerprint)
        return artifact and dataclasses.replace(artifact, fetch=self._download)

    def commit(self, manifest: Manifest, replace: bool = False) -> Artifact:
        home = home_of(manifest.kind, manifest.fingerprint)
        folder = f"{home}/{manifest.folder}"
        for name in manifest.files:
            self.upload(self.root / folder / name, f"{folder}/{name}")
        winner = super().commit(manifest, replace)
        for loser in set(self.names(home) if replace else []) - {MANIFEST, manifest.folder}:
            self.delete(f"{home}/{loser}")
        return winner

    def _download(self, artifact: Artifact, names: Collection[str]) -> None:
        for name in names:
            path, entry = artifact.folder / name, artifact.manifest.files[name]
            if path.exists():
                continue
            url = f"{self.url}/{path.relative_to(self.root).as_posix()}"
            with replacing(path) as draft, self._talking():
                self.fs.get_file(url, str(draft))
                if file_checksum(draft) != entry.sha256:
                    raise InputError(f"{url} does not match the checksum in its manifest")
        if len(names) == len(artifact.manifest.files):
            # With its manifest, the mirror's folder opens like any other artifact.
            with replacing(artifact.home / MANIFEST) as draft:
                draft.write_bytes(artifact.manifest.to_bytes())

    def _talking(self) -> AbstractContextManager[None]:
        return s3.talking_to(f"the store {self.url}")
