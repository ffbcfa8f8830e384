"""Records, classes, ids and matrices, from whatever a program holds them in."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from embeddings.vectors.formats import check_values
from embeddings.vectors.table import Subwords, WordVectors
from pipeline.errors import InputError

# The columns of a table of vectors, as in a Parquet file of them.
KEY_COLUMNS = ("word", "id", "class_id", "class", "label")
VECTOR_COLUMN = "vector"


def is_table(value: object) -> bool:
    """Whether it is a pandas or Arrow table. Asking pandas would need it to be installed."""
    return hasattr(value, "columns")


def has_index(value: object) -> bool:
    """Whether it is a pandas object whose index holds more than its rows' positions."""
    index: Any = getattr(value, "index", None)
    if not hasattr(index, "names"):
        return False
    return any(index.names) or list(index) != list(range(len(index)))


def as_table(value: Any, argument: str) -> pa.Table:
    """Any table as Arrow's. A named index becomes a column."""
    if has_index(value):
        named = [name for name in value.index.names if name and name not in value.columns]
        value = value.reset_index(named) if named else value
    try:
        return pa.table(value)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"`{argument}` cannot be read as a table: {error}") from None


def write_records(value: Any, folder: Path, argument: str) -> Path:
    """Write a table as Parquet, or dicts as JSON Lines."""
    if is_table(value) or isinstance(value, Mapping):
        path = folder / "records.parquet"
        pq.write_table(as_table(value, argument), path)
        return path
    wanted = f"`{argument}` should be paths, a table or a list of dicts"
    if not isinstance(value, Iterable):
        raise InputError(f"{wanted}, not a {type(value).__name__}")
    path = folder / "records.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for record in value:
            if not isinstance(record, Mapping):
                raise InputError(f"{wanted}, but holds a {type(record).__name__}")
            file.write(_as_json(dict(record), argument) + "\n")
    return path


def plain_classes(value: Any, argument: str) -> list[Any]:
    """Names, dicts, a dict from ids to names, or a table, as a list in JSON would hold them."""
    if is_table(value):
        classes = as_table(_with_id_column(value), argument).to_pylist()
    elif (has_index(value) and _index_holds_ids(value)) or isinstance(value, Mapping):
        classes = [{"id": class_id, "name": name} for class_id, name in value.items()]
    elif isinstance(value, set | frozenset):
        classes = sorted(value, key=str)  # a set's order changes from one process to the next
    elif isinstance(value, pa.Array | pa.ChunkedArray):
        classes = value.to_pylist()
    elif isinstance(value, Iterable):
        classes = list(value)
    else:
        raise InputError(
            f"`{argument}` should be a path, a list of names or of dicts, or a table, "
            f"not a {type(value).__name__}"
        )
    return json.loads(_as_json([_with_whole_ids(each) for each in classes], argument))


def _index_holds_ids(value: Any) -> bool:
    """Filtering or sorting leaves unnamed whole numbers in an index, and those are no ids."""
    return bool(value.index.name) or value.index.dtype.kind not in "iu"


def _with_id_column(table: Any) -> Any:
    if has_index(table) and table.index.name is None and _index_holds_ids(table):
        return table.rename_axis("id") if table.index.nlevels == 1 else table
    return table


def _with_whole_ids(entry: Any) -> Any:
    """pandas may hold ids as floats, which a class list would ignore."""
    if not isinstance(entry, Mapping):
        return entry
    fields = {}
    for key, value in entry.items():
        is_whole = isinstance(value, float | np.floating) and value.is_integer()
        fields[key] = int(value) if is_whole else value
    return fields


def _as_json(value: object, argument: str) -> str:
    try:
        return json.dumps(value, default=_plain)
    except TypeError as error:
        raise InputError(f"`{argument}` holds what is neither text nor a number: {error}") from None


def _plain(value: object) -> object:
    """What JSON holds in the place of numpy's values, sets, dates and paths."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas's missing values
        return None
    return str(value)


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


def key_columns_of(value: Any) -> list[Any]:
    """The columns of a data frame that have a name in `KEY_COLUMNS`, in any case."""
    columns = list(getattr(value, "columns", ()))
    return [column for key in KEY_COLUMNS for column in columns if str(column).casefold() == key]


def _key_and_vector_columns(table: pa.Table, argument: str) -> tuple[Any, Any]:
    for key in KEY_COLUMNS:
        if {key, VECTOR_COLUMN} <= set(table.column_names):
            return table[key], table[VECTOR_COLUMN]
    raise InputError(f"the table `{argument}` needs a column 'vector', and 'word' or 'id'")


def word_vectors(value: Any, argument: str) -> WordVectors:
    """The vectors of gensim's KeyedVectors, of a dict or of a table."""
    words, matrix = keyed_rows(value, argument)
    subwords = None
    if hasattr(value, "vectors_ngrams") and value.bucket:  # gensim's FastTextKeyedVectors
        subwords = Subwords(value.vectors_ngrams, value.min_n, value.max_n)
    vectors = WordVectors(words, matrix.astype(np.float32, copy=False), subwords)
    check_values(vectors, f"`{argument}`")
    return vectors
