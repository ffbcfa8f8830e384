"""DuckDB, held to a stage's memory and threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from pipeline.engine.stage import Workspace
from pipeline.errors import InputError


@contextmanager
def database(work: Workspace, memory: int | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    memory = memory or work.resources.memory // 2  # the rest is for what goes in and comes out
    settings: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": f"{memory}B",
        "threads": max(1, min(work.resources.threads, memory >> 27)),  # 128 MB each
        "temp_directory": str(work.scratch / "spill"),
        "preserve_insertion_order": False,
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute("SET enable_progress_bar = false")
        try:
            yield connection
        except duckdb.OutOfMemoryException:
            raise InputError("counting ran out of memory; raise --memory") from None
        except duckdb.IOException as error:
            raise OSError(str(error)) from None


def literal(path: object) -> str:
    """A path that DuckDB will not read as a pattern."""
    return "".join(f"[{character}]" if character in "*?[" else character for character in str(path))
