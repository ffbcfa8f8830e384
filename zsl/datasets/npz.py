"""Reading `.npz` files without ever unpickling."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zsl.errors import DatasetError, quote_first_few

FORMAT_VERSION = 1


def read_npz(path: Path, *required: str, optional: Iterable[str] = ()) -> dict[str, NDArray[Any]]:
    """The required arrays, and those optional ones that are there and hold no Python objects."""
    arrays = {}
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            for name in required:
                if name not in file:
                    raise DatasetError(
                        f"{path} has no array {name!r}, only {quote_first_few(file)}"
                    )
            wanted = {*required, *optional, "format_version"}
            for name in wanted.intersection(file):
                try:
                    arrays[name] = file[name]
                except ValueError as error:
                    if name in required:
                        raise DatasetError(
                            f"{path}: {name!r} is not an array of plain numbers or strings "
                            f"({error})"
                        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise DatasetError(f"{path} is not an .npz file, or is damaged") from None
    if arrays.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise DatasetError(f"{path} was written by a newer tagvec; upgrade to read it")
    return arrays


def as_ids(values: NDArray[Any]) -> NDArray[np.str_]:
    """Class ids as text, whether they were saved as text, bytes or whole numbers."""
    if values.dtype.kind == "S":
        return np.strings.decode(values.ravel(), errors="replace")
    if values.dtype.kind == "f" and np.isfinite(values).all() and (values % 1 == 0).all():
        values = values.astype(np.int64)
    return values.ravel().astype(np.str_)
