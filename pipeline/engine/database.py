"""DuckDB, held to a stage's memory and threads."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from pipeline.engine.stage import Workspace
from pipeline.errors import InputError

MEMORY_PER_THREAD = 128 << 20


@contextmanager
def database(work: Workspace, memory: int | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that spills to the scratch folder beyond `memory` bytes."""
    memory = memory or work.resources.memory // 2  # the rest is for what goes in and comes out
    settings: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": f"{memory}B",
        "threads": max(1, min(work.resources.threads, memory // MEMORY_PER_THREAD)),
        "temp_directory": str(work.scratch / "spill"),
        "preserve_insertion_order": False,
    }
    try:
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except duckdb.OutOfMemoryException:
        raise InputError(
            "counting ran out of memory; raise `memory`, or lower it if the system allows less"
        ) from None
    except duckdb.IOException as error:
        raise OSError(str(error)) from None


def ordered(
    db: duckdb.DuckDBPyConnection, query: str, parameters: dict[str, object]
) -> duckdb.DuckDBPyRelation:
    """A query whose rows come as its ORDER BY says.

    With bound parameters, some versions of DuckDB store the result and read it back in any order.
    """
    for name, value in parameters.items():
        db.execute(f"SET VARIABLE {name} = ?", [value])
        query = query.replace(f"${name}", f"getvariable('{name}')")
    return db.sql(query)


def escape_glob(path: object) -> str:
    """A path that DuckDB will not read as a pattern."""
    return glob.escape(str(path))
