"""Xian et al.'s benchmark, in the MATLAB files `res101.mat` and `att_splits.mat`."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zsl.arrays import Integers
from zsl.datasets.dataset import Dataset
from zsl.datasets.prototypes import Prototypes
from zsl.datasets.samples import Samples, check_features
from zsl.errors import DatasetError, quote_first_few

HEADER_BYTES = 512  # of a version 7.3 file, after which HDF5 starts
HDF5_MAGIC = b"\x89HDF"

FEATURES = "res101.mat"
SPLITS = "att_splits.mat"
NUMBERED = re.compile(r"(\d+)\.")


def read_mat(path: Path, *required: str, optional: Sequence[str] = ()) -> dict[str, Any]:
    """Read these variables, with the shapes that they have in MATLAB."""
    with path.open("rb") as file:
        is_hdf5 = file.read(HEADER_BYTES + len(HDF5_MAGIC))[HEADER_BYTES:] == HDF5_MAGIC
    names = [*required, *optional]
    content = _read_version_73(path, names) if is_hdf5 else _read_version_5(path, names)
    for name in required:
        if name not in content:
            raise DatasetError(f"{path} has no {name!r}")
    return content


def _read_version_5(path: Path, names: list[str]) -> dict[str, Any]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    with path.open("rb") as file:
        try:
            return loadmat(file, variable_names=names)
        except (MatReadError, NotImplementedError, ValueError, IndexError, OSError, zlib.error):
            raise DatasetError(f"{path} is not a MATLAB file, or is damaged") from None


def _read_version_73(path: Path, names: list[str]) -> dict[str, Any]:
    import h5py

    content = {}
    try:
        with h5py.File(path, "r") as file:
            for name in names:
                if name in file:
                    content[name] = _array(file[name], f"{path}: {name!r}")
    except DatasetError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError):
        raise DatasetError(f"{path} is a MATLAB 7.3 file that is cut short or damaged") from None
    return content


def _array(node: Any, what: str) -> NDArray[Any]:
    """A matrix, text or cell array, as scipy gives it. `what` names it in an error."""
    import h5py

    # Structs and sparse matrices are groups; objects, such as strings, are in a private format.
    if not isinstance(node, h5py.Dataset) or "MATLAB_object_decode" in node.attrs:
        raise DatasetError(
            f"{what} should be a full matrix or a cell array of text; "
            "convert it in MATLAB with full() or cellstr()"
        )
    if node.attrs.get("MATLAB_empty"):  # the data is then the array's shape
        return np.empty((0, 0))
    values = np.asarray(node[()]).T  # MATLAB stores columns first
    if h5py.check_ref_dtype(node.dtype):
        cells = np.empty(values.shape, object)
        for index, reference in np.ndenumerate(values):
            cells[index] = _array(node.file[reference], what)
        return cells
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        rows = np.atleast_2d(values).astype("<u2")
        return np.array([row.tobytes().decode("utf-16-le", "replace") for row in rows])
    return values


def load_attributes(folder: Path) -> Prototypes:
    """The classes' attributes in label order, which is not that of CUB's numbered names."""
    splits = read_mat(folder / SPLITS, "att", optional=["allclasses_names"])
    attributes = np.ascontiguousarray(splits["att"].T, np.float32)
    if not np.isfinite(attributes).all():
        raise DatasetError(f"{folder / SPLITS}: 'att' holds NaN or infinity")
    if "allclasses_names" not in splits:
        return Prototypes([str(label + 1) for label in range(len(attributes))], attributes)
    cells = splits["allclasses_names"].ravel()
    if not all(np.size(cell) for cell in cells):
        raise DatasetError(f"{folder / SPLITS}: 'allclasses_names' holds an empty name")
    names = [str(np.ravel(cell)[0]).strip() for cell in cells]
    return Prototypes(names, attributes)


def load_dataset(folder: Path) -> Dataset:
    """Read the benchmark, to train on `trainval_loc` and test on `test_unseen_loc`."""
    ids = load_attributes(folder).ids
    images = read_mat(folder / FEATURES, "features", "labels")
    splits = read_mat(
        folder / SPLITS, "trainval_loc", "test_unseen_loc", optional=["val_loc", "test_seen_loc"]
    )
    features = np.ascontiguousarray(images["features"].T)
    labels = _zero_based(images["labels"], len(ids), f"{folder / FEATURES}: 'labels'")
    check_features(features, len(labels), folder / FEATURES)

    def rows(key: str) -> Integers:
        return _zero_based(splits.get(key, np.empty(0)), len(labels), f"{folder / SPLITS}: {key!r}")

    training, test = rows("trainval_loc"), rows("test_unseen_loc")
    seen, unseen = np.unique(labels[training]), np.unique(labels[test])
    both = [ids[label] for label in np.intersect1d(seen, unseen)]
    if both:
        raise DatasetError(
            f"{folder / SPLITS}: classes both seen and unseen: {quote_first_few(both)}"
        )
    # Some releases list test images in `val_loc`, so it only names classes here.
    validation = np.intersect1d(labels[rows("val_loc")], seen)
    if len(validation) == len(seen):
        validation = validation[:0]  # none would be left to train on, so folds are drawn
    used = np.concatenate([training, test])
    samples = Samples(features, used, labels[used], len(ids))

    seen_test_rows = np.setdiff1d(rows("test_seen_loc"), used)
    seen_test_rows = seen_test_rows[np.isin(labels[seen_test_rows], seen)]
    seen_test = None
    if len(seen_test_rows):
        seen_test = Samples(features, seen_test_rows, labels[seen_test_rows], len(ids))
    return Dataset(ids, samples, seen, unseen, validation, seen_test=seen_test)


def align(prototypes: Prototypes, ids: Sequence[str]) -> Prototypes:
    """Give prototypes the benchmark's ids, whose spelling differs between distributions."""
    by_letters = {_letters(class_id): class_id for class_id in ids}

    def benchmark_id(name: str) -> str:
        if name in ids:
            return name
        if _letters(name) in by_letters:
            return by_letters[_letters(name)]
        number = NUMBERED.match(name)
        if number is None:
            return name
        same_number = [class_id for class_id in ids if class_id.startswith(number.group())]
        matches = get_close_matches(name, same_number, cutoff=0.8)
        return matches[0] if matches else name

    return replace(prototypes, ids=[benchmark_id(name) for name in prototypes.ids])


def _letters(name: str) -> str:
    """The name's letters in lower case, or the name itself if it has none."""
    return "".join(filter(str.isalpha, name.casefold())) or name


def _zero_based(values: Any, limit: int, what: str) -> Integers:
    """MATLAB's numbers from 1 to `limit`, as indices from 0. `what` names them in an error."""
    numbers = values.ravel().astype(np.int64) - 1
    if ((numbers < 0) | (numbers >= limit)).any():
        raise DatasetError(f"{what} should run from 1 to {limit:,}")
    return numbers
