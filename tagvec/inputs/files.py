"""Each argument of a step as a path.

A value in memory is written to a file, always with the same bytes. Stages know their inputs by
checksum, so they are then reused just as they are for a user's own files.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.classes.formats.registry import FORMATS
from pipeline.classes.reading import open_class_list
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.store.manifest import file_checksum
from tagvec.inputs.arrays import as_ids, as_matrix, has_keys, key_columns_of, keyed_rows
from tagvec.inputs.tables import is_table, write_classes, write_records
from tagvec.inputs.vectors import write_vectors
from tagvec.results.releases import Release


def is_path(value: object) -> bool:
    """Whether it is a path, or a stored result, which stands for its path."""
    return isinstance(value, str | os.PathLike)


def are_paths(value: object) -> bool:
    """Whether it is a list of paths."""
    return isinstance(value, list | tuple) and bool(value) and all(map(is_path, value))


def as_location(value: Any, argument: str) -> str:
    """A path as text, since a `Path` would spoil a URL."""
    if not is_path(value):
        raise InputError(f"`{argument}` should be a path, not a {type(value).__name__}")
    location = os.path.expanduser(value)  # noqa: PTH111
    if not location:
        raise InputError(f"`{argument}` is an empty path")
    return location


def as_path(value: object, argument: str) -> Path:
    """An argument that can only be a path."""
    return Path(as_location(value, argument))


def optional_path(value: object, argument: str) -> Path | None:
    """An argument that is a path if it is given."""
    return None if value is None else as_path(value, argument)


def _as_features(value: Any, argument: str) -> NDArray[Any]:
    """A column of ids or labels holds numbers too, and would be taken for a feature."""
    keys = key_columns_of(value)
    if keys:
        raise InputError(f"`{argument}` has the column {keys[0]!r}; give only the features")
    return as_matrix(value, argument)


class InputFiles:
    """The files of one call. They are removed after it, since records name their owners."""

    def __init__(self, runner: Callable[[], Runner]) -> None:
        self._runner = runner  # a function, so that the store is opened only if it is needed
        self._folders: list[Path] = []
        self._arguments: dict[Path, str] = {}  # what each written file stands for

    def records(self, value: Any, argument: str = "files") -> list[str]:
        """The files to import. A list may mix paths and tables."""
        is_list = isinstance(value, list | tuple) and bool(value)
        is_several = is_list and all(is_path(each) or is_table(each) for each in value)
        locations = []
        for part in value if is_several else [value]:
            if is_path(part):
                locations.append(as_location(part, argument))
            else:
                locations.append(str(self._write(write_records, part, argument)))
        return locations

    def classes(self, value: Any, argument: str = "classes") -> Path:
        """A class list."""
        if is_path(value):
            return as_path(value, argument)
        if self._runner().class_format in FORMATS:
            raise InputError(f"this `class_format` is for files, and `{argument}` is in memory")
        return self._write(write_classes, value, argument)

    def optional_classes(self, value: Any) -> Path | None:
        """A class list, if one is given."""
        return None if value is None else self.classes(value)

    def vectors(self, value: Any, argument: str = "vectors") -> str:
        """One set of vectors. Its file stays until `clean`, since a classifier refers to it."""
        if is_path(value):
            return as_location(value, argument)
        draft = self._write(write_vectors, value, argument)
        path = draft.parent.with_name(f"{file_checksum(draft)[:24]}{draft.suffix}")
        if not path.exists():
            draft.replace(path)
        self._arguments[path] = argument
        return str(path)

    def several_vectors(self, value: Any) -> list[str]:
        """One set of vectors, or a list of sets to combine."""
        parts = value if isinstance(value, list | tuple) else [value]
        if not parts:
            raise InputError("`vectors` is an empty list")
        return [self.vectors(part) for part in parts]

    def features(self, value: Any, labels: Any, argument: str = "features") -> list[Path]:
        """Features files; none if there are no features."""
        if value is None or is_path(value) or are_paths(value):
            if labels is not None:
                raise InputError(f"`labels` is only for `{argument}` that are an array")
            if value is None:
                return []
            return [as_path(each, argument) for each in (value if are_paths(value) else [value])]
        matrix = _as_features(value, argument)
        if labels is None:
            raise InputError(f"`{argument}` is an array, so give each row's class in `labels`")
        ids = as_ids(labels, "labels")
        if len(ids) != len(matrix):
            raise InputError(f"`{argument}` has {len(matrix):,} rows, and `labels` {len(ids):,}")
        return [self._write_arrays(argument, "features.npz", features=matrix, labels=ids)]

    def images(self, value: Any, labels: Any) -> Path:
        """A folder of images, or their features."""
        paths = self.features(value, labels, "images")
        if len(paths) != 1:
            raise InputError("`images` should be one folder, one file or an array of features")
        return paths[0]

    def unlabelled_images(self, value: Any) -> Path:
        """The same, for images whose classes are unknown."""
        if value is None or is_path(value) or are_paths(value):
            return self.images(value, None)
        matrix = _as_features(value, "images")
        return self.images(matrix, [""] * len(matrix))

    def prototypes(self, value: Any, classes: Path | None, argument: str = "prototypes") -> Path:
        """A prototypes file. A bare array's rows follow `classes`, or else have ids from 0."""
        ids: Sequence[str]
        if isinstance(value, Release):
            ids, matrix = value.ids, value.prototypes
        elif is_path(value):
            return as_path(value, argument)
        elif has_keys(value):
            ids, matrix = keyed_rows(value, argument)
        else:
            matrix = as_matrix(value, argument)
            ids = self._class_ids(classes) if classes else as_ids(range(len(matrix)), argument)
            if len(ids) != len(matrix):
                raise InputError(f"`{argument}` has {len(matrix):,} rows for {len(ids):,} classes")
        return self._write_arrays(argument, "prototypes.npz", ids=ids, vectors=matrix)

    def text(self, content: str, name: str, argument: str) -> Path:
        """A text file of this name."""
        path = self._new_folder() / name
        path.write_text(content, "utf-8")
        self._arguments[path] = argument
        return path

    def with_arguments(self, message: str) -> str:
        """Name the arguments in the place of their files, which the user has never seen."""
        for path, argument in self._arguments.items():
            message = message.replace(str(path), f"`{argument}`")
        for path, argument in self._arguments.items():
            if path.suffix != ".npz":  # messages name some files without their folder
                message = message.replace(path.name, f"`{argument}`")
        return message

    def remove(self) -> None:
        """Delete what was written for this call alone."""
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)

    def _class_ids(self, classes: Path) -> list[str]:
        runner = self._runner()
        class_list = open_class_list(classes, runner.store, runner.class_format, runner.class_key)
        return [entry.id for entry in class_list.classes]

    def _write(self, write: Callable[[Any, Path, str], Path], value: Any, argument: str) -> Path:
        path = write(value, self._new_folder(), argument)
        self._arguments[path] = argument
        return path

    def _write_arrays(self, argument: str, name: str, **arrays: Any) -> Path:
        path = self._new_folder() / name
        np.savez(path, allow_pickle=False, **arrays)
        self._arguments[path] = argument
        return path

    def _new_folder(self) -> Path:
        # In the store, where `clean` and `forget` remove what a killed program leaves.
        folder = Path(mkdtemp(dir=self._runner().store.local_work().resolve()))
        self._folders.append(folder)
        return folder
