"""`index.json`: a class list's releases, and which one is `latest`. Nothing else ever changes."""

import json
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel

from pipeline.errors import InputError
from pipeline.store.manifest import digest, require_known_version

INDEX = "index.json"
FORMAT_VERSION = 2
FORGOTTEN_NOTE = "it rests on a forgotten owner's records"


class Validation(BaseModel, frozen=True):
    """A release's accuracy on held-out seen classes, which decides if it becomes `latest`."""

    top1: float
    task: str  # accuracies compare only if this is the same
    proxy: bool = False  # whether it was measured on a classifier's rows


class Origin(BaseModel):
    """What a release was made from. An index that an earlier tagvec wrote has none of it."""

    parent: int | None = None  # the version that it follows
    space: str | None = None  # the id that releases aligned with one another share
    cosine: float | None = None  # of its words with the parent's, if it was rotated onto those
    vectors: str | None = None  # the checksum of its vectors
    vectors_from: str | None = None  # NAME/vN, if the vectors are another release's
    source: str | None = None  # a digest of all that it was made from, before any rotation
    rotated: str | None = None  # a digest of its own vectors and prototypes, if they were rotated


class Entry(Origin):
    """One release, as the index lists it."""

    version: int
    checksum: str  # of its SHA256SUMS
    created: str
    state: Literal["uploading", "published", "withdrawn"] = "uploading"
    validation: Validation | None = None
    coverage: float | None = None  # the share of its classes that the vectors know
    promoted: bool = False  # whether it has ever been `latest`
    rolled_back: bool = False  # whether a rollback has left it behind
    forgotten: bool = False  # whether it rests on a forgotten owner's records
    note: str = ""  # why it was promoted, was not, or was withdrawn

    @property
    def is_retired(self) -> bool:
        """Whether nobody may use it any more."""
        return self.forgotten or self.state == "withdrawn"

    @property
    def is_proxy(self) -> bool:
        """Whether its score is from a classifier's rows, and not from images."""
        return self.validation is not None and self.validation.proxy


class Index(BaseModel):
    """All the releases of one class list, in order of version, starting at 1."""

    format_version: int = FORMAT_VERSION
    latest: int | None = None
    rollback: bool = False  # whether one is in force
    best: int | None = None  # the best of the releases that led up to `latest`, or itself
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
        if entry.state != "published":
            return entry.state
        if entry.forgotten:
            return "forgotten"
        if entry.rolled_back:
            return "rolled back"
        return "published" if entry.promoted else "not promoted"

    def awaits_judgement(self, entry: Entry) -> bool:
        """Whether publishing it may move `latest`: it never was that, or the place is empty."""
        return entry.state != "withdrawn" and (not entry.promoted or self.latest is None)

    def possible_parents(self) -> list[Entry]:
        """The stored releases: `latest`, then those that once were, then the rest; newest first."""
        newest_first = self._published[::-1]
        return sorted(
            newest_first, key=lambda entry: (entry.version != self.latest, not entry.promoted)
        )

    def as_before(self, entry: Entry) -> "Index":
        """The releases before this one, with its parent as `latest`."""
        latest = entry.parent or self.before(entry.version)
        return Index(latest=latest, releases=self.releases[: entry.version - 1])

    def reserve(self, checksum: str, origin: Origin) -> Entry:
        """Take the next version. The same files keep theirs, so a second try finishes a first."""
        for entry in self.releases:
            if entry.checksum == checksum:
                return entry
        entry = Entry(
            version=len(self.releases) + 1,
            checksum=checksum,
            created=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            **origin.model_dump(include=set(Origin.model_fields)),
        )
        self.releases.append(entry)
        return entry

    def before(self, version: int) -> int | None:
        """The newest earlier release that was once `latest`, and may be so again."""
        for entry in reversed(self._published):
            is_fit = entry.promoted and not entry.rolled_back and not entry.forgotten
            if is_fit and entry.version < version:
                return entry.version
        return None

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
                index = cls.model_validate(content)
                if index.format_version == 1:
                    index._upgrade_format_1()
                return index
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise InputError(f"{source} is damaged, or is not tagvec's")

    @property
    def _published(self) -> list[Entry]:
        return [entry for entry in self.releases if entry.state == "published"]

    def _upgrade_format_1(self) -> None:
        """Format 1 shows a rollback only by promoted releases that are newer than `latest`."""
        self.format_version = FORMAT_VERSION
        self.best = self.latest
        for entry in self._published:
            if self.latest and entry.promoted and entry.version > self.latest:
                entry.rolled_back = True
                self.rollback = True
