"""The files and folders that a user names as a command's output, which never replace an input.

New files are built in a hidden folder inside it, and swapped in by renaming once all are whole.
So a failed write leaves the earlier result, and the user's other files are never touched.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfile

from pipeline.errors import InputError
from pipeline.store.artifact import Artifact, Given, InMemory, open_artifact
from pipeline.store.copies import copy_artifact, replacing, write_text
from pipeline.store.local import Store
from pipeline.store.manifest import MANIFEST, digest, file_checksum
from pipeline.store.ownership import (
    RECORD,
    UNFINISHED,
    artifact_names,
    is_unchanged,
    manifest_in,
    read_record,
    record_text,
    refuse_protected,
    unfinished_names,
)

DRAFT = ".tagvec-draft"


class OutputFile:
    """Replaces the named file, unless it is an input or is part of something that tagvec keeps.

    It checks when it is made, before any work, and again when it writes. By then the store knows
    every file that was read, including those that `inputs` does not name.
    """

    def __init__(self, path: Path, store: Store, *inputs: str | Given | None) -> None:
        self.path = path
        self._store = store
        named = [Path(each) for each in inputs if each and not isinstance(each, InMemory)]
        self._inputs = [path for each in named for path in _on_disk(each)]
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


class OutputFolder:
    """Collects a result's files under `draft`. `writing_folder` makes one, and swaps them in."""

    def __init__(self, path: Path, recognised: Collection[str] = ()) -> None:
        self.path = path
        self.draft = path / DRAFT / "new"
        self._checksums = read_record(path)
        self._own = {RECORD, *recognised, *unfinished_names(path)}
        self._obsolete: list[str] = []

    def add_artifact(self, artifact: Artifact, inner: str = ".") -> None:
        """Put an artifact in the place of an earlier one, at a path inside the folder."""
        self.expect_artifact(artifact.manifest.kind, inner)
        copy_artifact(artifact, self.draft / inner)

    def expect_artifact(self, kind: str, inner: str = ".") -> None:
        """Note the files of an earlier result, and refuse a folder that holds something else."""
        folder = self.path / inner
        refuse_protected(folder)
        names = [name for name in unfinished_names(self.path) if Path(name).is_relative_to(inner)]
        if names:
            self._obsolete += [name for name in names if name != RECORD]
        elif (folder / MANIFEST).is_file() and open_artifact(folder, kind).manifest.folder == ".":
            self._expect_earlier(inner)
        elif folder.exists() and (not folder.is_dir() or _has_files(folder)):
            raise InputError(
                f"{folder} exists and is not an earlier result; name a new or empty folder"
            )

    def check(self, name: str) -> None:
        """Refuse to lose a file that tagvec cannot show that it wrote."""
        path = self.path / name
        if not os.path.lexists(path) or (name in self._own and path.is_file()):
            return
        new = self.draft / name
        if is_unchanged(path, self._checksums.get(name)):
            return
        if new.is_file() and is_unchanged(path, file_checksum(new)):
            return
        raise InputError(
            f"{path} is not a file that tagvec wrote, or was changed since; "
            "move it, or name another folder"
        )

    def swap(self) -> None:
        """Check everything that would be lost, and then put the new files in its place."""
        new = _names_in(self.draft)
        if MANIFEST not in new:
            written = {name: file_checksum(self.draft / name) for name in new}
            write_text(self.draft / RECORD, record_text(read_record(self.path) | written))
            new.append(RECORD)
        names = list(dict.fromkeys([*self._obsolete, *new]))
        for name in names:
            self.check(name)
        # A manifest leaves first and arrives last, so it never describes a mix of two results.
        old = [name for name in names if os.path.lexists(self.path / name)]
        old.sort(key=lambda name: Path(name).name != MANIFEST)
        new.sort(key=lambda name: Path(name).name == MANIFEST)
        moves = [(self.path / name, self.path / DRAFT / "old" / name) for name in old]
        moves += [(self.draft / name, self.path / name) for name in new]

        earlier = unfinished_names(self.path)
        write_text(self.path / UNFINISHED, json.dumps([*earlier, *names]))
        try:
            _move_all_or_none(moves)
        except BaseException:
            if not earlier:
                (self.path / UNFINISHED).unlink()
            raise
        (self.path / UNFINISHED).unlink()

    def _expect_earlier(self, inner: str) -> None:
        manifest = manifest_in(self.path / inner)
        assert manifest is not None
        for file in artifact_names(manifest):
            name = Path(inner, file).as_posix()
            self._obsolete.append(name)
            if file in manifest.files:
                self._checksums[name] = manifest.files[file].sha256
            else:
                self._own.add(name)


@contextmanager
def writing_folder(path: Path, recognised: Collection[str] = ()) -> Iterator[OutputFolder]:
    """Write a result into a folder, whole or not at all. Commands with one folder take turns.

    `recognised` names files there that the caller knows, by their content, to be tagvec's.
    """
    refuse_protected(path)
    path.mkdir(parents=True, exist_ok=True)
    with _locked(path):
        folder = OutputFolder(path, recognised)
        shutil.rmtree(path / DRAFT, ignore_errors=True)  # left by a killed command
        folder.draft.mkdir(parents=True)
        try:
            yield folder
            folder.swap()
        finally:
            shutil.rmtree(path / DRAFT, ignore_errors=True)


def write_artifact(artifact: Artifact, out: Path) -> None:
    """Copy an artifact to a new or empty folder, or over an earlier result of its kind."""
    with writing_folder(out) as folder:
        folder.add_artifact(artifact)


def check_destination(out: Path, kind: str) -> None:
    """Before any work, refuse a folder that `write_artifact` would refuse."""
    with _locked(out):
        OutputFolder(out).expect_artifact(kind)


def check_names(out: Path, names: Collection[str], recognised: Collection[str]) -> None:
    """Before any work, refuse a folder where these names are taken by a user's files."""
    refuse_protected(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; name a folder")
    with _locked(out):
        folder = OutputFolder(out, recognised)
        for name in names:
            folder.check(name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder itself, so that no lock file is left among the user's."""
    if not folder.is_dir():
        yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise


def _names_in(folder: Path) -> list[str]:
    files = [path for path in folder.rglob("*") if path.is_file()]
    return sorted(path.relative_to(folder).as_posix() for path in files)


def _has_files(folder: Path) -> bool:
    """Whether it holds anything but drafts, and the empty folders of a failed write."""
    for entry in folder.iterdir():
        if not entry.name.startswith(".tagvec-") and (not entry.is_dir() or _has_files(entry)):
            return True
    return False
