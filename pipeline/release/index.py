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
    top1: float
    task: str  # accuracies compare only if this is the same


class Entry(BaseModel):
    version: int
    checksum: str  # of its SHA256SUMS
    created: str
    state: Literal["uploading", "published", "withdrawn"] = "uploading"
    validation: Validation | None = None
    promoted: bool = False
    note: str = ""
    vectors_from: str | None = None  # NAME/vN, if the vectors are another release's


class Index(BaseModel):
    format_version: int = FORMAT_VERSION
    latest: int | None = None
    releases: list[Entry] = []

    def get(self, version: int | None) -> Entry | None:
        return next((entry for entry in self.releases if entry.version == version), None)

    def reserve(self, checksum: str, validation: Validation | None, base: str | None) -> Entry:
        """The same files keep their version, so a second try finishes a first."""
        for entry in self.releases:
            if entry.checksum == checksum:
                return entry
        entry = Entry(
            version=len(self.releases) + 1,
            checksum=checksum,
            created=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            validation=validation,
            vectors_from=base,
        )
        self.releases.append(entry)
        return entry

    def finish(self, version: int, margin: float) -> Entry:
        entry = self.releases[version - 1]
        if entry.state == "uploading":
            entry.promoted, entry.note = self._verdict(entry, margin)
            entry.state = "published"
            if entry.promoted:
                self.latest = version
        return entry

    def before(self, version: int) -> int | None:
        """The newest earlier release that was once `latest`, and is still there."""
        earlier = [each for each in self._published if each.promoted and each.version < version]
        return earlier[-1].version if earlier else None

    def withdraw(self, version: int, reason: str) -> None:
        entry = self.releases[version - 1]
        if entry.state != "withdrawn":
            entry.state, entry.note = "withdrawn", reason
        if self.latest == version:
            self.latest = self.before(version)

    def to_bytes(self) -> bytes:
        content = self.model_dump()
        return json.dumps(content | {"checksum": digest(content)}, indent=1).encode()

    @classmethod
    def from_bytes(cls, text: bytes, source: str) -> Self:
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

    def _verdict(self, entry: Entry, margin: float) -> tuple[bool, str]:
        if self.latest and self.latest > entry.version:
            return False, f"v{self.latest} is newer"
        if (own := entry.validation) is None:
            return True, "not scored: no images, or too few"
        rivals = [
            (each.validation.top1, each.version)
            for each in self._published
            if each.validation and each.validation.task == own.task
        ]
        if not rivals:
            return True, "first release" + " on these images and classes" * bool(self._published)
        best, version = max(rivals)
        if own.top1 < best - margin:
            return False, f"more than {margin:g} below the {best:.1f} of v{version}"
        return True, f"{own.top1 - best:+.1f} against v{version}, the best before it"
