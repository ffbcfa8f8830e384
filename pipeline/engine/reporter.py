"""What a run tells whoever started it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from pipeline.store.artifact import Artifact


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
