"""What every place that keeps releases can do. The kinds of place are in `targets` and `hub`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.errors import InputError

# Given a file's content, or None if it is absent, returns its new content.
Change = Callable[[bytes | None], bytes]
UPDATE_ATTEMPTS = 50


class Target(ABC):
    """A place that keeps releases. It is read-only unless a subclass adds the writing methods."""

    def __init__(self, location: str) -> None:
        self.location = location

    @abstractmethod
    def fetch(self, name: str, path: Path) -> bool:
        """Copy a file to `path`, and say if it was there."""

    def read(self, name: str) -> bytes | None:
        """Return a file's content, or None if it is absent."""
        with TemporaryDirectory() as folder:
            path = Path(folder, "file")
            return path.read_bytes() if self.fetch(name, path) else None

    def update(self, name: str, change: Change) -> None:
        """Rewrite a file in one step. If someone else did meanwhile, `change` sees their text."""
        for _ in range(UPDATE_ATTEMPTS):
            if self._try_update(name, change):
                return
        raise InputError(f"{self.location}/{name} keeps changing; try again")

    def upload(self, folder: Path, files: Sequence[str], prefix: str) -> None:
        """Copy these files of a local folder, in order, to the target's folder `prefix`."""
        raise self._read_only()

    def files(self, prefix: str) -> list[str]:
        """Return the names of all files under the folder `prefix`, relative to it."""
        raise self._read_only()

    def remove(self, prefix: str, files: Sequence[str]) -> None:
        """Delete these files of the folder `prefix`, in order."""
        raise self._read_only()

    def kept_history(self) -> str | None:
        """What a user must do about removed files that the place still keeps, if it keeps any."""
        return None

    def folders(self) -> list[str]:
        """Return the names of the top-level folders, one for each class list."""
        raise InputError(f"{self.location} cannot be listed; add a class list's name to it")

    def _try_update(self, name: str, change: Change) -> bool:
        """Rewrite a file, or return False if someone else changed it first."""
        raise self._read_only()

    def _read_only(self) -> InputError:
        return InputError(f"{self.location} can only be read; name a folder, s3:// or hf://")
