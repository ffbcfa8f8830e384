"""tagvec: from the words people attach to pictures to zero-shot scores.

Only `__all__` is public here; the full Python API is the package `tagvec`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.release.loading import load_release
    from pipeline.vectors.opening import load_vectors
    from pipeline.workflows.running import run

__all__ = ["load_release", "load_vectors", "run"]
_MODULES = {
    "load_release": "release.loading",
    "load_vectors": "vectors.opening",
    "run": "workflows.running",
}


def __getattr__(name: str) -> object:
    # Each loads on first use, since every command imports this package.
    if name not in _MODULES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(f"pipeline.{_MODULES[name]}"), name)
