"""Files of labelled features: `.npz`, and the ImageNet-500 protocol's `.h5`."""

import os
import struct
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from zsl.arrays import Floats
from zsl.datasets.npz import FORMAT_VERSION, as_ids, read_npz
from zsl.datasets.samples import check_features, check_shape
from zsl.datasets.shards import FileRows, Rows
from zsl.errors import DatasetError

IN_MEMORY_UP_TO = 256 * 2**20  # bytes; larger features stay on disk
HDF5_MAGIC = b"\x89HDF"
GOZ_BACKBONE = "the ImageNet-500 protocol's ResNet (in1k)"
OPTIONAL_ARRAYS = ("backbone", "crops", "classifier_rows")
ZIP_ENTRY = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field


@dataclass(frozen=True)
class FeatureFile:
    """An opened features file: matrices that stack to one row per image, and each row's label."""

    parts: list[Rows]
    labels: NDArray[np.str_]
    backbone: str | None = None
    crops: int | None = None
    is_classifier_rows: bool = False  # whether a classifier's weights stand in for images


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
