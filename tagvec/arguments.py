"""Each argument of a step, as a path or as a value in memory that is known by its checksum."""

import hashlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embeddings.vectors.table import WordVectors
from pipeline.classes.class_list import class_list_of
from pipeline.classes.formats.detection import FORMATS, Guess
from pipeline.classes.formats.nested import rows_in
from pipeline.classes.reading import open_class_list
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.prototypes.lookup import LoadedVectors
from pipeline.release.loading import Release
from pipeline.store.artifact import Given, InMemory
from pipeline.store.manifest import digest
from pipeline.vectors.opening import VectorLocation
from pipeline.vectors.starts import convert_file
from tagvec.values import (
    as_ids,
    as_matrix,
    has_keys,
    is_table,
    key_columns_of,
    keyed_rows,
    plain_classes,
    word_vectors,
    write_records,
)
from zsl.datasets.dataset import FeatureFile
from zsl.datasets.prototypes import checked_prototypes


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


class Inputs:
    """Turns one call's arguments into what the workflows take: paths, or values in memory."""

    def __init__(self, runner: Callable[[], Runner]) -> None:
        self._runner = runner  # a function, so that the store is opened only if it is needed
        self.written: dict[Path, str] = {}  # the argument that each file of records stands for

    def records(self, value: Any, argument: str = "files") -> list[str]:
        """The files to import. Tables are written out, since other processes may read them."""
        is_list = isinstance(value, list | tuple) and bool(value)
        is_several = is_list and all(is_path(each) or is_table(each) for each in value)
        locations = []
        for part in value if is_several else [value]:
            if not is_path(part):
                # In the store, where `clean` and `forget` remove what a killed program leaves.
                folder = Path(mkdtemp(dir=self._runner().store.local_work().resolve()))
                self.written[folder] = argument
                part = write_records(part, folder, argument)
            locations.append(as_location(part, argument))
        return locations

    def classes(self, value: Any, argument: str = "classes") -> Given:
        """A class list."""
        if is_path(value):
            return as_path(value, argument)
        runner = self._runner()
        if runner.class_format in FORMATS:
            raise InputError(f"this `class_format` is for files, and `{argument}` is in memory")
        name = Path(f"`{argument}`")
        rows = rows_in(plain_classes(value, argument), name, runner.class_key)
        class_list = class_list_of(rows, name, Guess("values"), runner.class_format)
        return InMemory(class_list, str(name), lambda: digest(repr(class_list.classes)))

    def optional_classes(self, value: Any) -> Given | None:
        """A class list, if one is given."""
        return None if value is None else self.classes(value)

    def vectors(self, value: Any, argument: str = "vectors") -> VectorLocation:
        """One set of vectors."""
        if is_path(value):
            return as_location(value, argument)
        table = value if isinstance(value, WordVectors) else word_vectors(value, argument)
        return LoadedVectors.of(table, f"`{argument}`")

    def several_vectors(self, value: Any) -> list[VectorLocation]:
        """One set of vectors, or a list of sets to combine."""
        parts = value if isinstance(value, list | tuple) else [value]
        if not parts:
            raise InputError("`vectors` is an empty list")
        return [self.vectors(part) for part in parts]

    def stored(self, vectors: VectorLocation) -> str:
        """A lasting location for vectors, to which a classifier or a training can refer."""
        if isinstance(vectors, str):
            return vectors
        return str(convert_file(self._runner(), vectors, vectors.name).fetched_folder.resolve())

    def features(self, value: Any, labels: Any, argument: str = "features") -> list[Given]:
        """Features files, or an array in their place; none if there are no features."""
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
        features = FeatureFile.of(matrix, ids, f"`{argument}`")
        return [InMemory(features, f"`{argument}`", partial(_checksum, ids, matrix))]

    def images(self, value: Any, labels: Any) -> Given:
        """A folder of images, or their features."""
        given = self.features(value, labels, "images")
        if len(given) != 1:
            raise InputError("`images` should be one folder, one file or an array of features")
        return given[0]

    def unlabelled_images(self, value: Any) -> Given:
        """The same, for images whose classes are unknown."""
        if value is None or is_path(value) or are_paths(value):
            return self.images(value, None)
        matrix = _as_features(value, "images")
        return self.images(matrix, [""] * len(matrix))

    def prototypes(self, value: Any, classes: Given | None, argument: str = "prototypes") -> Given:
        """Prototypes. A bare array's rows follow `classes`, or else have ids from 0."""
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
        prototypes = checked_prototypes({"ids": np.array(ids), "vectors": matrix}, f"`{argument}`")
        return InMemory(prototypes, f"`{argument}`", partial(_checksum, ids, matrix))

    def _class_ids(self, classes: Given) -> list[str]:
        runner = self._runner()
        class_list = open_class_list(classes, runner.store, runner.class_format, runner.class_key)
        return [entry.id for entry in class_list.classes]


def _checksum(ids: list[str], matrix: NDArray[Any]) -> str:
    values = hashlib.sha256(np.ascontiguousarray(matrix).data).hexdigest()
    return digest([ids, matrix.shape, str(matrix.dtype), values])
