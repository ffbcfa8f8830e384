"""The store on S3. Stages work in a local mirror, which holds what this machine has needed."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pipeline.errors import InputError
from pipeline.store.artifact import Artifact
from pipeline.store.copies import replacing
from pipeline.store.local import Store, home_of
from pipeline.store.manifest import MANIFEST, Manifest, digest, file_checksum


class RemoteStore(Store):
    def __init__(self, url: str) -> None:
        import fsspec

        self.url = url.rstrip("/")
        try:
            self.fs = fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)
        except ImportError:
            raise InputError(
                "a store on S3 needs the 's3' extra: run pip install '.[s3]' in the tagvec checkout"
            ) from None
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        super().__init__(cache / "tagvec" / digest(self.url)[:16])

    def read(self, name: str) -> bytes | None:
        with self._talking(), suppress(FileNotFoundError):
            return self.fs.cat_file(f"{self.url}/{name}")
        return None

    def create(self, name: str, content: bytes, private: bool = False) -> None:
        with self._talking(), suppress(FileExistsError):
            self.fs.pipe_file(f"{self.url}/{name}", content, mode="create")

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

    def find(self, kind: str, fingerprint: str) -> Artifact | None:
        artifact = super().find(kind, fingerprint)
        return artifact and dataclasses.replace(artifact, fetch=self._download)

    def commit(self, manifest: Manifest, replace: bool = False) -> Artifact:
        home = home_of(manifest.kind, manifest.fingerprint)
        folder = f"{home}/{manifest.folder}"
        with self._talking():
            for name in manifest.files:
                self.fs.put_file(str(self.root / folder / name), f"{self.url}/{folder}/{name}")
        winner = super().commit(manifest, replace)
        for loser in set(self.names(home) if replace else []) - {MANIFEST, manifest.folder}:
            self.delete(f"{home}/{loser}")
        return winner

    def _download(self, artifact: Artifact) -> None:
        for name, entry in artifact.manifest.files.items():
            path = artifact.folder / name
            if path.exists():
                continue
            url = f"{self.url}/{path.relative_to(self.root).as_posix()}"
            with replacing(path) as draft, self._talking():
                self.fs.get_file(url, str(draft))
                if file_checksum(draft) != entry.sha256:
                    raise InputError(f"{url} does not match the checksum in its manifest")
        # With its manifest, the mirror's folder opens like any other artifact.
        with replacing(artifact.home / MANIFEST) as draft:
            draft.write_bytes(artifact.manifest.to_bytes())

    @contextmanager
    def _talking(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError, OSError) as error:
            raise InputError(f"the store {self.url} failed: {error}") from None
