"""MATLAB files: version 5 to 7 through scipy, and version 7.3, which is HDF5, through h5py."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zsl.errors import DatasetError

HEADER_BYTES = 512  # of a version 7.3 file, after which HDF5 starts
HDF5_MAGIC = b"\x89HDF"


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
