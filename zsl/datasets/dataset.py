"""A zero-shot task, and the features that it is read from: `.npz`, or ImageNet-500's `.h5`."""

import os
import struct
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from zsl.arrays import Floats, Integers
from zsl.datasets.npz import FORMAT_VERSION, as_ids, read_npz
from zsl.datasets.samples import FileRows, Rows, Samples, Shards, check_features, check_shape
from zsl.errors import DatasetError, quote_first_few

IN_MEMORY_UP_TO = 256 * 2**20  # bytes; larger features stay on disk
HDF5_MAGIC = b"\x89HDF"
IMAGE_TEXT_PREFIX = "hf:"  # of a backbone that is the image side of an image-text model
GOZ_BACKBONE = "the ImageNet-500 protocol's ResNet (in1k)"
OPTIONAL_ARRAYS = ("backbone", "crops", "classifier_rows", "paths")
ZIP_ENTRY = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field
LEFT_OUT = -1  # in place of a class number


@dataclass(frozen=True)
class FeatureFile:
    """An opened features file: matrices that stack to one row per image, and each row's label."""

    parts: list[Rows]
    labels: NDArray[np.str_]
    backbone: str | None = None
    crops: int | None = None
    is_classifier_rows: bool = False  # whether a classifier's weights stand in for images
    images: list[str] | None = None  # their paths, if they are known

    @classmethod
    def of(cls, features: Floats, labels: Sequence[str] | None, source: object) -> "FeatureFile":
        """Check features that are in memory. Errors name them as `source`."""
        check_features(features, len(features), source)
        return cls([features], np.array([""] * len(features) if labels is None else labels))

    @property
    def names(self) -> list[str]:
        """The images' paths, or else their row numbers."""
        return self.images or [str(row) for row in range(len(self.labels))]


def open_features(path: Path) -> FeatureFile:
    """Open an `.npz` or HDF5 file, told apart by content. Large features are not read yet."""
    with path.open("rb") as file:
        is_hdf5 = file.read(len(HDF5_MAGIC)) == HDF5_MAGIC
    return _open_h5(path) if is_hdf5 else _open_npz(path)


def write_features(
    path: Path, blocks: Iterable[Floats], shape: tuple[int, int], arrays: Mapping[str, Any]
) -> None:
    """Write an `.npz` of `arrays` and of features of this shape, a block of rows at a time."""
    np.savez(path, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)
    with (
        zipfile.ZipFile(path, "a") as archive,
        archive.open("features.npy", "w", force_zip64=True) as member,
    ):
        npy.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for block in blocks:
            member.write(block.astype("<f4").tobytes())


def _open_npz(path: Path) -> FeatureFile:
    features: Rows | None = _rows_on_disk(path)
    if features is None:
        arrays = read_npz(path, "features", "labels", optional=OPTIONAL_ARRAYS)
        features = arrays["features"]
        check_features(features, arrays["labels"].size, path)
    else:
        arrays = read_npz(path, "labels", optional=OPTIONAL_ARRAYS)
        check_shape(features, arrays["labels"].size, path)  # values are checked as they are read
    return FeatureFile(
        parts=[features],
        labels=as_ids(arrays["labels"]),
        backbone=str(arrays.get("backbone", "")) or None,
        crops=int(arrays.get("crops", 0)) or None,
        is_classifier_rows="classifier_rows" in arrays,
        images=list(map(str, arrays["paths"])) if "paths" in arrays else None,
    )


def _rows_on_disk(path: Path) -> FileRows | None:
    """The features, if they are large and lie in the archive uncompressed and by rows."""
    try:
        with zipfile.ZipFile(path) as archive:
            entry = archive.getinfo("features.npy")
        if entry.compress_type != zipfile.ZIP_STORED or entry.file_size <= IN_MEMORY_UP_TO:
            return None
        with path.open("rb") as file:
            file.seek(entry.header_offset)
            name_length, extra_length = ZIP_ENTRY.unpack(file.read(ZIP_ENTRY.size))
            file.seek(name_length + extra_length, os.SEEK_CUR)
            npy.read_magic(file)
            shape, fortran_order, dtype = npy.read_array_header_1_0(file)
            if fortran_order:
                return None
            return FileRows(path, file.tell(), shape, dtype)
    except (zipfile.BadZipFile, KeyError, ValueError):
        return None  # reading it whole then says what is wrong


def _open_h5(path: Path) -> FeatureFile:
    import h5py

    try:
        group = h5py.File(path, "r", rdcc_nbytes=0).get("images")
        parts = dict(group.items()) if isinstance(group, h5py.Group) else {}
    except OSError as error:
        raise DatasetError(f"{path} is cut short or damaged: {error}") from None
    if not parts or not all(isinstance(part, h5py.Dataset) for part in parts.values()):
        raise DatasetError(f"{path} should hold a matrix images/ID for each class")
    parts = {label: part for label, part in parts.items() if part.size}
    for label, part in parts.items():
        images = part.shape[0] if part.ndim else 0
        check_shape(part, images, f"{path}, images/{label}")
    labels = np.repeat(list(parts), [len(part) for part in parts.values()])
    return FeatureFile(list(parts.values()), labels, GOZ_BACKBONE)


@dataclass(frozen=True)
class Dataset:
    """Labelled image features, with the classes split into seen and unseen.

    The samples' labels, `seen`, `unseen` and `validation` are all positions in `ids`.
    """

    ids: Sequence[str]
    samples: Samples
    seen: Integers
    unseen: Integers
    validation: Integers  # seen classes to choose hyper-parameters on; drawn if empty
    backbone: str | None = None
    crops: int | None = None
    seen_test: Samples | None = None  # images of seen classes that are kept for testing
    is_classifier_rows: bool = False  # if so, every score is a proxy


def load_dataset(
    files: Mapping[Path, FeatureFile],
    seen: Collection[str],
    unseen: Collection[str],
    validation: Collection[str] = (),
    id_of: Mapping[str, str | None] | None = None,
) -> Dataset:
    """Read a data set from features files, given the ids of its seen and unseen classes.

    A class's images are those of the first file that has any. Where a later file repeats a seen
    class, as a test file may, those images become `seen_test`. `id_of` maps a file's labels to
    class ids, or to None to leave their images out.
    """
    both = sorted(set(seen) & set(unseen))
    if both:
        raise DatasetError(f"classes cannot be both seen and unseen: {quote_first_few(both)}")
    # Sorted, so that the order of a class list changes no draw of validation classes.
    ids = sorted([*seen, *unseen])
    numbers: dict[str | None, int] = {class_id: number for number, class_id in enumerate(ids)}
    numbers[None] = LEFT_OUT

    # Both have an entry for each row of the stacked files, and a row is LEFT_OUT of at least one.
    labels = np.empty(0, np.int64)
    repeat_labels = np.empty(0, np.int64)
    for path, file in files.items():
        file_labels = _class_numbers(path, file, numbers, id_of or {})
        is_repeat = np.isin(file_labels, labels)
        labels = np.concatenate([labels, np.where(is_repeat, LEFT_OUT, file_labels)])
        repeat_labels = np.concatenate([repeat_labels, np.where(is_repeat, file_labels, LEFT_OUT)])

    def numbered(class_ids: Collection[str]) -> Integers:
        return np.array([numbers[class_id] for class_id in sorted(class_ids)], np.int64)

    features = stack_features(files)
    rows = np.flatnonzero(labels != LEFT_OUT)
    test_rows = np.flatnonzero(np.isin(repeat_labels, numbered(seen)))
    seen_test = None
    if len(test_rows):
        seen_test = Samples(features, test_rows, repeat_labels[test_rows], len(ids))
    first_file = next(iter(files.values()))
    return Dataset(
        ids=ids,
        samples=Samples(features, rows, labels[rows], len(ids)),
        seen=numbered(seen),
        unseen=numbered(unseen),
        validation=numbered(validation),
        backbone=first_file.backbone,
        crops=first_file.crops,
        seen_test=seen_test,
        is_classifier_rows=any(file.is_classifier_rows for file in files.values()),
    )


def _class_numbers(
    path: Path,
    file: FeatureFile,
    numbers: Mapping[str | None, int],
    id_of: Mapping[str, str | None],
) -> Integers:
    """The class number of each of the file's rows."""
    distinct_labels, positions = np.unique(file.labels, return_inverse=True)
    class_ids = [id_of.get(label, label) for label in distinct_labels.tolist()]
    unlisted = [class_id for class_id in class_ids if class_id not in numbers]
    if unlisted:
        raise DatasetError(
            f"{path} has labels missing from the class list: {quote_first_few(unlisted)}"
        )
    return np.array([numbers[class_id] for class_id in class_ids], np.int64)[positions]


def stack_features(files: Mapping[Path, FeatureFile]) -> Shards | np.ndarray:
    """The files' features as one matrix. They must share their width and their backbone."""
    parts = []
    for file in files.values():
        parts.extend(file.parts)
    names = " and ".join(str(path) for path in files)
    widths = {part.shape[1] for part in parts}
    if len(widths) != 1:
        raise DatasetError(
            f"{names}: the features differ in width: {quote_first_few(sorted(widths))}"
        )
    backbones = {file.backbone for file in files.values() if file.backbone}
    if len(backbones) > 1:
        raise DatasetError(
            f"{names} come from different backbones: {quote_first_few(sorted(backbones))}"
        )
    if len(parts) == 1 and isinstance(parts[0], np.ndarray):
        return parts[0]
    return Shards(parts)
