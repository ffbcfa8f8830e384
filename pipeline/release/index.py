"""`index.json`: a class list's releases, and which one is `latest`. Nothing else ever changes."""

import json
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel

from pipeline.errors import InputError
from pipeline.store.manifest import digest, require_known_version

INDEX = "index.json"
FORMAT_VERSION = 1


class Validation(BaseModel, frozen=True):
    """A release's accuracy on held-out seen classes, which decides if it becomes `latest`."""

    top1: float
    task: str  # accuracies compare only if this is the same
    proxy: bool = False  # whether it was measured on a classifier's rows


class Origin(BaseModel):
    """What a release was made from. An index that an earlier tagvec wrote has none of it."""

    parent: int | None = None  # the version that it follows
    space: str | None = None  # the id that releases aligned with one another share
    vectors: str | None = None  # the checksum of its vectors
    source: str | None = None  # a digest of all that it was made from, before any rotation
    rotated: str | None = None  # a digest of its own vectors and prototypes, if they were rotated


class Entry(Origin):
    """One release, as the index lists it."""

    version: int
    checksum: str  # of its SHA256SUMS
    created: str
    state: Literal["uploading", "published", "withdrawn"] = "uploading"
    validation: Validation | None = None
    promoted: bool = False  # whether it has ever been `latest`
    note: str = ""  # why it was promoted, was not, or was withdrawn
    vectors_from: str | None = None  # NAME/vN, if the vectors are another release's

    @property
    def is_proxy(self) -> bool:
        """Whether its score is from a classifier's rows, and not from images."""
        return self.validation is not None and self.validation.proxy


class Index(BaseModel):
    """All the releases of one class list, in order of version, starting at 1."""

    format_version: int = FORMAT_VERSION
    latest: int | None = None
    releases: list[Entry] = []

    def get(self, version: int | None) -> Entry | None:
        """Return the entry of this version, if there is one."""
        for entry in self.releases:
            if entry.version == version:
                return entry
        return None

    def status(self, entry: Entry) -> str:
        """A release's state as users see it, which also tells whether it is or was `latest`."""
        if entry.version == self.latest:
            return "latest"
        if entry.state == "published" and not entry.promoted:
            return "not promoted"
        return entry.state

    def possible_parents(self) -> list[Entry]:
        """The releases that can be opened: `latest`, which users have, and then the newest."""
        newest_first = self._published[::-1]
        return sorted(newest_first, key=lambda entry: entry.version != self.latest)

    def as_before(self, entry: Entry) -> "Index":
        """The releases before this one, with its parent as `latest`."""
        latest = entry.parent or self.before(entry.version)
        return Index(latest=latest, releases=self.releases[: entry.version - 1])

    def reserve(
        self,
        checksum: str,
        validation: Validation | None,
        base: str | None,
        origin: Origin | None = None,
    ) -> Entry:
        """Take the next version. The same files keep theirs, so a second try finishes a first."""
        for entry in self.releases:
            if entry.checksum == checksum:
                return entry
        entry = Entry(
            version=len(self.releases) + 1,
            checksum=checksum,
            created=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            validation=validation,
            vectors_from=base,
            **(origin or Origin()).model_dump(include=set(Origin.model_fields)),
        )
        self.releases.append(entry)
        return entry

    def finish(self, version: int, margin: float) -> Entry:
        """Mark a release as published, and make it `latest` if it scores well enough."""
        entry = self.releases[version - 1]
        if entry.state == "uploading":
            entry.promoted, entry.note = self._decide_promotion(entry, margin)
            entry.state = "published"
            if entry.promoted:
                self.latest = version
        return entry

    def before(self, version: int) -> int | None:
        """The newest earlier release that was once `latest`, and is still there."""
        earlier = [each for each in self._published if each.promoted and each.version < version]
        return earlier[-1].version if earlier else None

    def withdraw(self, version: int, reason: str) -> None:
        """Mark a release as withdrawn. If it was `latest`, the one before takes its place."""
        entry = self.releases[version - 1]
        if entry.state != "withdrawn":
            entry.state = "withdrawn"
            entry.note = reason
        if self.latest == version:
            self.latest = self.before(version)

    def to_bytes(self) -> bytes:
        """Return the index as JSON, with a checksum of its own content."""
        content = self.model_dump()
        return json.dumps(content | {"checksum": digest(content)}, indent=1).encode()

    @classmethod
    def from_bytes(cls, text: bytes, source: str) -> Self:
        """Parse an index, refusing one that is damaged. `source` names it in errors."""
        try:
            content = json.loads(text)
            if content.pop("checksum") == digest(content):
                require_known_version(content["format_version"], FORMAT_VERSION, source)
                return cls.model_validate(content)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise InputError(f"{source} is damaged, or is not tagvec's")

    @property
    def _published(self) -> list[Entry]:
        return [entry for entry in self.releases if entry.state == "published"]

    def _decide_promotion(self, entry: Entry, margin: float) -> tuple[bool, str]:
        """Whether it becomes `latest`, and why. It may score up to `margin` below the best."""
        if self.latest and self.latest > entry.version:
            return False, f"v{self.latest} is newer"
        validation = entry.validation
        if validation is None:
            return True, "not scored: no images, or too few"
        if not self._published:
            return True, "first release"
        comparable = [
            (other.validation.top1, other.version)
            for other in self._published
            if other.validation and other.validation.task == validation.task
        ]
        if not comparable:
            scored_on = "rows" if validation.proxy else "images"
            return True, f"first release on these {scored_on} and classes"
        best, version = max(comparable)
        if validation.top1 < best - margin:
            return False, f"more than {margin:g} below the {best:.1f} of v{version}"
        return True, f"{validation.top1 - best:+.1f} against v{version}, the best before it"
