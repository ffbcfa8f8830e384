"""tagvec: from the words people attach to pictures to zero-shot scores.

Only `__all__` is public here; the full Python API is the package `tagvec`.
"""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from embeddings.vectors.table import WordVectors
    from pipeline.release.loading import Release

__all__ = ["load_release", "load_vectors", "run"]


def run(
    config: str | PathLike[str],
    *,
    store: str | PathLike[str] | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Run a TOML config, reusing finished stages, and return what `tagvec run --json` prints.

    Unusable input raises a `ValueError` whose message names the cause.
    """
    from pipeline.engine.options import MachineOptions
    from pipeline.engine.reporter import Reporter
    from pipeline.plugins.runs import start_run
    from pipeline.workflows.running import run_config

    start_run()
    machine = MachineOptions.from_flags(store=store and str(store), threads=threads)
    return run_config(Path(config), machine, Reporter()).to_json()


def load_vectors(path: str | PathLike[str]) -> "WordVectors":
    """Open trained vectors (memory-mapped), or a word2vec, GloVe or fastText file."""
    from pipeline.workflows import vectors

    return vectors.load_vectors(Path(path))


def load_release(location: str | PathLike[str]) -> "Release":
    """Open TARGET/NAME (the latest) or TARGET/NAME/vN, checked, cached and memory-mapped."""
    from pipeline.release.loading import load

    return load(str(location))
