"""Records and class lists, from tables and lists."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import InputError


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


def write_classes(value: Any, folder: Path, argument: str) -> Path:
    """Write names, dicts, a dict from ids to names, or a table as a class list in JSON."""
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
    path = folder / "classes.json"
    path.write_text(_as_json([_with_whole_ids(each) for each in classes], argument), "utf-8")
    return path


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
