"""Class ids and matrices, from whatever a program holds them in."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.errors import InputError
from tagvec.inputs.tables import as_table, has_index, is_table

# The columns of a table of vectors, as in a Parquet file of them.
KEY_COLUMNS = ("word", "id", "class_id", "class", "label")
VECTOR_COLUMN = "vector"


def as_ids(values: Any, argument: str) -> list[str]:
    """Text and whole numbers as text, which is how files hold ids."""
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        if array.ndim != 1 and array.shape[1:] != (1,):
            raise InputError(f"`{argument}` should be a list of ids, not of shape {array.shape}")
        values = array.ravel().tolist()
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"`{argument}` should be a list of ids, not {values!r}")
    ids = []
    first_value: dict[str, Any] = {}
    for value in values:
        if hasattr(value, "__array__"):  # one of numpy's or torch's scalars
            value = np.asarray(value).tolist()
        text = _as_id(value, argument)
        if first_value.setdefault(text, value) != value:
            raise InputError(
                f"`{argument}` holds both {first_value[text]!r} and {value!r}; "
                "use either text or numbers as ids"
            )
        ids.append(text)
    return ids


def _as_id(value: object, argument: str) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        if value.endswith("\0"):  # numpy would drop it, and so merge two ids
            raise InputError(f"`{argument}` holds {value!r}, but an id cannot end with NUL")
        return str(value)
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    raise InputError(f"`{argument}` holds {value!r}, which is neither text nor a whole number")


def as_matrix(value: Any, argument: str) -> NDArray[Any]:
    """Rows of numbers. The result may be the caller's own array, so it must not be changed."""
    wanted = f"`{argument}` should be rows of numbers of one length"
    if hasattr(value, "detach"):  # a torch tensor, whose type numpy may lack
        value = value.detach().cpu().float()
    try:
        matrix = np.asarray(value)
        if matrix.dtype == object and matrix.ndim:  # a column of vectors, or pandas's own numbers
            matrix = np.array(matrix.tolist())
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{wanted}: {error}") from None
    if not matrix.ndim:
        raise InputError(f"{wanted}, not a {type(value).__name__}")
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.size:
        raise InputError(f"{wanted}, but is {matrix.dtype} of shape {matrix.shape}")
    return matrix


def has_keys(value: object) -> bool:
    """Whether a value names its rows, as `keyed_rows` needs."""
    is_mapping = isinstance(value, Mapping) or hasattr(value, "index_to_key")
    return is_mapping or is_table(value) or has_index(value)


def keyed_rows(value: Any, argument: str) -> tuple[list[str], NDArray[Any]]:
    """The keys and vectors of a dict, of gensim's KeyedVectors, or of a table."""
    if not has_keys(value):
        raise InputError(
            f"`{argument}` should be a path, a dict of vectors, a table or gensim's KeyedVectors, "
            f"not a {type(value).__name__}"
        )
    if isinstance(value, Mapping):
        keys, rows = list(value), list(value.values())
    elif hasattr(value, "index_to_key"):
        keys, rows = value.index_to_key, value.vectors
    elif hasattr(value, "index"):
        keys, rows = _pandas_keys_and_rows(value)
    else:
        keys, rows = _key_and_vector_columns(as_table(value, argument), argument)
    return as_ids(keys, argument), as_matrix(rows, argument)


def _pandas_keys_and_rows(value: Any) -> tuple[Any, Any]:
    """A series of vectors, or a frame with a column of them or a column for each dimension."""
    if not is_table(value):
        return value.index, value
    key_columns = key_columns_of(value)
    if key_columns:
        value = value.set_index(key_columns[0])
    return value.index, value[VECTOR_COLUMN] if VECTOR_COLUMN in value.columns else value


def key_columns_of(value: Any, names: Sequence[str] = KEY_COLUMNS) -> list[Any]:
    """The columns of a data frame that have one of these names, in any case."""
    columns = list(getattr(value, "columns", ()))
    return [column for name in names for column in columns if str(column).casefold() == name]


def _key_and_vector_columns(table: pa.Table, argument: str) -> tuple[Any, Any]:
    for key in KEY_COLUMNS:
        if {key, VECTOR_COLUMN} <= set(table.column_names):
            return table[key], table[VECTOR_COLUMN]
    raise InputError(f"the table `{argument}` needs a column 'vector', and 'word' or 'id'")
