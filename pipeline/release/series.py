"""One class list's releases at one target, and every change to them.

A version is reserved in the index, its files are uploaded, and only then does one atomic write of
the index show it and move `latest`. So a publish can be killed anywhere, or run twice at once.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pipeline.errors import InputError
from pipeline.release.files import SUMS
from pipeline.release.index import INDEX, Entry, Index, Validation
from pipeline.release.targets import Target, open_target
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import file_checksum

NAME = re.compile(r"(?!(?:latest|v\d+)$)\w[\w.+-]{0,99}")
VERSION = re.compile(r"v([1-9]\d{0,8})")

Result = TypeVar("Result")


def series_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name releases; use up to 100 letters, digits and . + - _, "
            "and neither 'latest' nor a version such as 'v2'"
        )
    return name


def name_from(stem: str) -> str:
    """The releases' name for a class list's file."""
    name = re.sub(r"[^\w.+-]+", "-", stem).lstrip(".+-")[:90].rstrip("-")
    return name if NAME.fullmatch(name) else f"list-{name}"


@dataclass(frozen=True)
class Series:
    target: Target
    name: str

    def __str__(self) -> str:
        return f"{self.target.location}/{self.name}"

    @classmethod
    def at(cls, location: str) -> tuple["Series", int | None]:
        """From TARGET/NAME, TARGET/NAME/latest or TARGET/NAME/vN; None stands for the latest."""
        if "://" not in location:
            location = str(Path(location).expanduser().resolve())
        rest, _, name = location.rstrip("/").rpartition("/")
        if (version := VERSION.fullmatch(name)) or name == "latest":
            rest, _, name = rest.rpartition("/")
        return cls(open_target(rest or "/"), name), int(version[1]) if version else None

    def find_index(self) -> Index | None:
        text = self.target.read(f"{self.name}/{INDEX}")
        return None if text is None else Index.from_bytes(text, f"{self}/{INDEX}")

    def index(self) -> Index:
        if (index := self.find_index()) is None:
            raise InputError(
                f"{self} is not a class list's releases; name one as TARGET/NAME or "
                "TARGET/NAME/vN, which `tagvec releases TARGET` lists"
            )
        return index

    def entry(self, version: int | None) -> Entry:
        """Of a release that can be used."""
        index = self.index()
        entry = index.get(version or index.latest)
        if entry is None:
            raise InputError(f"{self} has no {f'v{version}' if version else 'latest release'}")
        if entry.state == "withdrawn":
            raise InputError(f"{self}/v{version} was withdrawn: {entry.note}")
        if entry.state == "uploading":
            raise InputError(f"{self}/v{version} is incomplete; publish it again")
        return entry

    def publish(
        self,
        package: Artifact,
        validation: Validation | None,
        margin: float,
        base: str | None = None,
    ) -> tuple[Entry, bool]:
        """The release of these files, and whether it is new."""
        checksum = package.manifest.files[SUMS].sha256
        entry = self._change(lambda index: index.reserve(checksum, validation, base))
        if entry.state != "uploading":
            return entry, False
        self.upload(package, entry.version)
        finished = self._change(lambda index: index.finish(entry.version, margin))
        if finished.state == "withdrawn":  # while it was uploading
            self.target.remove(f"{self.name}/v{entry.version}")
        return finished, True

    def upload(self, package: Artifact, version: int) -> None:
        for name, file in package.manifest.files.items():
            if file_checksum(package.path / name) != file.sha256:
                raise package.damaged(name)
        names = sorted(package.manifest.files, key=SUMS.__eq__)
        self.target.upload(package.path, names, f"{self.name}/v{version}")

    def move_latest(self, version: int) -> None:
        def move(index: Index) -> None:
            if index.releases[version - 1].state != "published":
                raise InputError(f"{self}/v{version} was withdrawn meanwhile")
            index.latest, index.releases[version - 1].promoted = version, True

        self._change(move)

    def withdraw(self, version: int, reason: str) -> list[str]:
        """Also takes the releases that borrow its vectors. Returns the names of all."""
        if not self.index().get(version):
            raise InputError(f"{self} has no v{version}")
        own, withdrawn = f"{self.name}/v{version}", []
        for series, index in all_series(self.target):
            for entry in index.releases:
                if entry.vectors_from == own:
                    withdrawn += series.withdraw(entry.version, f"its vectors were those of {own}")
        self._change(lambda index: index.withdraw(version, reason))
        self.target.remove(own)
        return [own, *withdrawn]

    def _change(self, change: Callable[[Index], Result]) -> Result:
        results = []

        def rewritten(text: bytes | None) -> bytes:
            index = Index() if text is None else Index.from_bytes(text, f"{self}/{INDEX}")
            results.append(change(index))
            return index.to_bytes()

        self.target.update(f"{self.name}/{INDEX}", rewritten)
        return results[-1]


def all_series(target: Target) -> list[tuple[Series, Index]]:
    found = (Series(target, name) for name in target.folders())
    return [(series, index) for series in found if (index := series.find_index())]
