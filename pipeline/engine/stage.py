"""What a stage is, and what it tells whoever runs it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

from pipeline.store.artifact import Artifact
from pipeline.store.manifest import Notice, digest

MEMORY_PER_THREAD = 200 * 10**6


@dataclass(frozen=True)
class Resources:
    """What a stage may use. No result's fingerprint depends on it."""

    threads: int
    memory: int

    @property
    def threads_that_fit(self) -> int:
        """How many of the threads the memory allows; at least one."""
        return max(1, min(self.threads, self.memory // MEMORY_PER_THREAD))


@dataclass(frozen=True)
class CheckpointFile:
    """A file that outlives a killed attempt. `share` hands it to attempts on other machines."""

    path: Path
    share: Callable[[], None]


@dataclass(frozen=True)
class Workspace:
    """The folders, resources and progress callback that a stage's steps work with."""

    out: Path  # becomes the artifact
    scratch: Path  # passes files between steps, and is then removed
    resources: Resources
    progress: Callable[[float], None]  # the share of the current step that is done
    checkpoint: CheckpointFile | None = None  # for a stage that is RESUMABLE


@dataclass
class Outcome:
    """What goes into the manifest. Every step adds to it."""

    counted: Counter[str] = field(default_factory=Counter)  # facts that add up over the parts
    facts: dict[str, Any] = field(default_factory=dict)  # facts whose last value stands
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    names: dict[str, list[str]] = field(default_factory=dict)  # what each notice concerns

    @property
    def notices(self) -> list[Notice]:
        return [Notice(message=key, names=tuple(names)) for key, names in self.names.items()]

    def notice(self, message: str, names: list[str]) -> None:
        """Record a message about some classes or words, if there are any."""
        if names:
            self.names.setdefault(message, []).extend(names)

    def notice_all(self, notices: Mapping[str, list[str]]) -> None:
        """Record several messages, each with what it is about."""
        for message, names in notices.items():
            self.notice(message, names)

    def add(self, other: "Outcome") -> None:
        """Merge another step's outcome into this one."""
        self.counted.update(other.counted)
        self.facts |= other.facts
        self.dropped.update(other.dropped)
        self.notice_all(other.names)


class Stage(ABC):
    """Plans parts, runs each, and merges them. The steps share only the workspace's files."""

    KIND: ClassVar[str]
    REVISION: ClassVar[int]  # raise it whenever the same settings and inputs give a new result
    DISTRIBUTED: ClassVar[bool] = False  # whether a service gives its parts to several machines
    THREADED: ClassVar[bool] = False  # whether its parts release the GIL
    RESUMABLE: ClassVar[bool] = False

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Every setting that changes the result, as JSON values."""

    @abstractmethod
    def inputs(self) -> Mapping[str, str]:
        """Each input's checksum."""

    @property
    def fingerprint(self) -> str:
        """The artifact's key in the store: a hash of everything that decides the result."""
        return digest([self.KIND, self.REVISION, self.settings(), self.inputs()])[:24]

    @property
    def parallel(self) -> bool:
        """Whether the parts are worth a process each."""
        return False

    def plan(self, work: Workspace, outcome: Outcome) -> list[str]:
        """Prepare what the parts share, and return their names."""
        return ["all"]

    def reads(self, part: str, name: str) -> bool:
        """Whether a part needs this file of those that `plan` wrote."""
        return True

    @abstractmethod
    def run_part(self, part: str, work: Workspace, outcome: Outcome) -> None:
        """Do one of the parts that `plan` named, writing its files in the workspace."""

    def merge(self, work: Workspace, outcome: Outcome) -> None:  # noqa: B027
        """Combine the parts' files, if they need it."""


def describe_dropped(dropped: Counter[str]) -> str:
    """List the counts by reason, as in "3 bad rows, 2 repeated texts". Empty if there are none."""
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count > 0)


class Progress(Protocol):
    """A callback that takes the share of the work that is done, from 0 to 1."""

    def __call__(self, share: float, remaining: str = "", /) -> None:
        """`remaining` says what is left, where that is known better than the share tells."""


class Reporter:
    """Receives a run's progress and messages. This base class ignores them all."""

    @contextmanager
    def running(self, label: str) -> Iterator[Progress]:
        """Show that work is going on during the block, and yield its progress callback."""
        yield lambda share, remaining="": None

    def finished(self, label: str, artifact: Artifact, reused: bool) -> None:
        """Report that a stage's artifact is ready, either built or reused."""

    def info(self, text: str) -> None:
        """Report an ordinary message."""

    def warn(self, text: str) -> None:
        """Report something that the user may need to act on."""

    def detail(self, text: str) -> None:
        """Report a message that only verbose output shows."""
