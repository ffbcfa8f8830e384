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
from pipeline.release import promotion
from pipeline.release.base import Target
from pipeline.release.files import SUMS, checksum_of, is_release_file, read_sums
from pipeline.release.index import FORGOTTEN_NOTE, INDEX, Entry, Index, Origin, Validation
from pipeline.release.targets import open_target
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import file_checksum

NAME = re.compile(r"(?!(?:latest|v\d+)$)\w[\w.+-]{0,99}")
VERSION = re.compile(r"v([1-9]\d{0,8})")

Result = TypeVar("Result")


def series_name(name: str) -> str:
    """Return the name if a series may have it, or else refuse it."""
    if not NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name releases; use up to 100 letters, digits and . + - _, "
            "and neither 'latest' nor a version such as 'v2'"
        )
    return name


def series_name_for(stem: str) -> str:
    """Make a valid series name from the stem of a class list's file name."""
    name = re.sub(r"[^\w.+-]+", "-", stem).lstrip(".+-")[:90].rstrip("-")
    return name if NAME.fullmatch(name) else f"list-{name}"


@dataclass(frozen=True)
class Series:
    """The numbered releases of one class list, in the folder `name` of a target."""

    target: Target
    name: str

    def __str__(self) -> str:
        return f"{self.target.location}/{self.name}"

    @classmethod
    def at(cls, location: str) -> tuple["Series", int | None]:
        """Parse TARGET/NAME, TARGET/NAME/latest or TARGET/NAME/vN. The latest version is None."""
        if "://" not in location:
            location = str(Path(location).expanduser().resolve())
        rest, _, name = location.rstrip("/").rpartition("/")
        match = VERSION.fullmatch(name)
        version = int(match[1]) if match else None
        if version or name == "latest":
            rest, _, name = rest.rpartition("/")
        return cls(open_target(rest or "/"), name), version

    def find_index(self) -> Index | None:
        """Read the index, or return None if nothing has been published."""
        text = self.target.read(f"{self.name}/{INDEX}")
        return None if text is None else Index.from_bytes(text, f"{self}/{INDEX}")

    def index(self) -> Index:
        """Read the index, which must exist."""
        index = self.find_index()
        if index is None:
            raise InputError(
                f"{self} is not a class list's releases; name one as TARGET/NAME or "
                "TARGET/NAME/vN, which `tagvec releases TARGET` lists"
            )
        return index

    def entry(self, index: Index, version: int | None) -> Entry:
        """Return the entry of a version, or of the latest. Refuse one whose files are not there."""
        entry = index.get(version or index.latest)
        if entry is None and version:
            raise InputError(f"{self} has no v{version}")
        if entry is None:
            newest = index.releases[-1]
            raise InputError(
                f"{self} has no latest release; v{newest.version} is {index.status(newest)}: "
                f"{newest.note or 'publish it again'}"
            )
        if entry.state == "withdrawn":
            raise InputError(f"{self}/v{version} was withdrawn: {entry.note}")
        if entry.state == "uploading":
            raise InputError(f"{self}/v{version} is incomplete; publish it again")
        return entry

    def reserve(self, package: Artifact, origin: Origin) -> Entry:
        """Take the next version for a package, or return the one that it already has."""
        checksum = package.manifest.files[SUMS].sha256

        def reserve(index: Index) -> Entry:
            count = len(index.releases)
            entry = index.reserve(checksum, origin)
            if entry.version > count:
                self._require_unused(entry.version)
            return entry

        return self._change(reserve)

    def upload(self, package: Artifact, version: int) -> None:
        """Check a package's files and copy them to a version's folder, SHA256SUMS last."""
        for name, file in package.manifest.files.items():
            if file_checksum(package.path / name) != file.sha256:
                raise package.damaged(name)
        names = sorted(package.manifest.files, key=lambda name: name == SUMS)
        self.target.upload(package.path, names, f"{self.name}/v{version}")
        if self.index().releases[version - 1].state == "withdrawn":  # while it was uploading
            self.target.remove(f"{self.name}/v{version}", names)

    def judge(
        self, version: int, validation: Validation | None, coverage: float, gate: promotion.Gate
    ) -> Entry:
        """Show an uploaded release, and let the gate decide whether it becomes `latest`."""

        def judge(index: Index) -> Entry:
            entry = index.releases[version - 1]
            if index.awaits_judgement(entry):
                entry.state = "published"
                entry.validation = validation or entry.validation
                entry.coverage = coverage
                gate.apply(index, entry)
            return entry

        return self._change(judge)

    def promote(self, version: int) -> None:
        """Make a version the latest, whatever the gate said, and lift any rollback."""
        self._change(lambda index: promotion.promote(index, version))

    def roll_back(self, version: int) -> None:
        """Make a version the latest, and keep new releases from taking its place."""
        self._change(lambda index: promotion.roll_back(index, version))

    def mark_forgotten(self, version: int) -> None:
        """Stop serving a release. Its files stay until it is withdrawn."""

        def mark(index: Index) -> None:
            entry = index.releases[version - 1]
            entry.forgotten = True
            if entry.state != "withdrawn":
                entry.note = FORGOTTEN_NOTE
            promotion.retire(index, entry)

        self._change(mark)

    def withdraw(self, version: int, reason: str) -> list[str]:
        """Withdraw a release and those that use its vectors. Return the names of them all."""
        before = self.index().get(version)
        if not before:
            raise InputError(f"{self} has no v{version}")
        release = f"{self.name}/v{version}"
        withdrawn = [release]
        for series, index in all_series(self.target):
            for entry in index.releases:
                if entry.vectors_from == release:
                    why = f"its vectors were those of {release}"
                    withdrawn += series.withdraw(entry.version, why)

        def mark(index: Index) -> None:
            entry = index.releases[version - 1]
            if entry.state != "withdrawn":
                entry.state = "withdrawn"
                entry.note = reason
            promotion.retire(index, entry)

        self._change(mark)
        own = self._own_files(before)
        if own:
            self.target.remove(release, own)
        return withdrawn

    def _require_unused(self, version: int) -> None:
        """Refuse a new version whose folder already holds someone's files."""
        if not self.target.files(f"{self.name}/v{version}"):
            return
        index = self.find_index()
        if index and index.get(version):
            return  # another publisher just took it, so this change of the index is tried again
        raise InputError(
            f"{self}/v{version} holds files that tagvec did not publish; "
            "move them, or choose another `name`"
        )

    def _own_files(self, entry: Entry) -> list[str]:
        """The files in a version's folder that were published. SHA256SUMS comes last."""
        prefix = f"{self.name}/v{entry.version}"
        present = self.target.files(prefix)
        sums = self.target.read(f"{prefix}/{SUMS}")
        if sums and checksum_of(sums) == entry.checksum:
            listed = read_sums(sums, f"{self}/v{entry.version}")
            return [name for name in present if name in listed] + [SUMS]
        if entry.state == "withdrawn":
            return []
        # An unfinished or damaged release has no list, so its files are known by their names.
        return [name for name in present if is_release_file(name)]

    def _change(self, change: Callable[[Index], Result]) -> Result:
        """Change the index atomically. `change` may be retried; its last result is returned."""
        results = []

        def rewrite(text: bytes | None) -> bytes:
            index = Index() if text is None else Index.from_bytes(text, f"{self}/{INDEX}")
            results.append(change(index))
            return index.to_bytes()

        self.target.update(f"{self.name}/{INDEX}", rewrite)
        return results[-1]


def all_series(target: Target) -> list[tuple[Series, Index]]:
    """Return every series of a target, with its index."""
    found = []
    for name in target.folders():
        series = Series(target, name)
        index = series.find_index()
        if index is not None:
            found.append((series, index))
    return found
