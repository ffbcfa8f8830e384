"""What a run tells whoever started it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from pipeline.store.artifact import Artifact


class Progress(Protocol):
    def __call__(self, share: float, remaining: str = "", /) -> None:
        """`remaining` says what is left, where that is known better than the share tells."""


class Reporter:
    """Hears everything, and says nothing."""

    @contextmanager
    def running(self, label: str) -> Iterator[Progress]:
        yield lambda share, remaining="": None

    def finished(self, label: str, artifact: Artifact, reused: bool) -> None:
        pass

    def tell(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        pass

    def detail(self, text: str) -> None:
        """Of interest only to someone who asked for it."""
