"""A single file that a user named as a command's output."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfile

from pipeline.errors import InputError
from pipeline.store.copies import replacing
from pipeline.store.local import Store
from pipeline.store.manifest import digest, file_checksum
from pipeline.store.ownership import is_unchanged, refuse_protected


class OutputFile:
    """Replaces the named file, unless it is an input or is part of something that tagvec keeps.

    It checks when it is made, before any work, and again when it writes. By then the store knows
    every file that was read, including those that `inputs` does not name.
    """

    def __init__(self, path: Path, store: Store, *inputs: str | Path | None) -> None:
        self.path = path
        self._store = store
        self._inputs = [path for each in inputs if each for path in _on_disk(Path(each))]
        self._check()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A temporary name to write to, which becomes the output if nothing goes wrong."""
        self._check()
        with replacing(self.path) as draft:
            yield draft
        if self._input_folder():
            # So that the same command may replace its own earlier output there.
            self._store.write(self._record, file_checksum(self.path).encode())

    def write_text(self, text: str) -> None:
        """Write the output as UTF-8."""
        with self.draft() as draft:
            draft.write_text(text, "utf-8", newline="")

    def copy_from(self, source: Path) -> None:
        """Write the output as a copy of a file."""
        with self.draft() as draft:
            copyfile(source, draft)

    def _check(self) -> None:
        refuse_protected(self.path)
        if not self.path.exists():
            return
        if not self.path.is_file():
            raise InputError(f"{self.path} is not a plain file; name a file to write")
        for path in [*self._inputs, *self._store.files_read]:
            if path.exists() and self.path.samefile(path):
                raise InputError(
                    f"{self.path} is an input of this command; name another file to write"
                )
        folder = self._input_folder()
        if folder and not is_unchanged(self.path, (self._store.read(self._record) or b"").decode()):
            raise InputError(
                f"{self.path} is a file in {folder}, an input of this command; "
                "name another file to write"
            )

    def _input_folder(self) -> Path | None:
        """The input that holds the output, by its path as typed or with links followed."""
        folders = [*Path(os.path.abspath(self.path)).parents, *self.path.resolve().parents]  # noqa: PTH100
        for path in self._inputs:
            if any(folder.is_dir() and folder.samefile(path) for folder in folders):
                return path
        return None

    @property
    def _record(self) -> str:
        return f"state/outputs/{digest(bytes(self.path.resolve()).hex())[:24]}"


def _on_disk(path: Path) -> list[Path]:
    """The input if it is local, or the archive of which it names a member."""
    if path.exists():
        return [path]
    return [parent for parent in path.parents if parent.is_file()]
