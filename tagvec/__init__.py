"""tagvec: from the words people attach to pictures to zero-shot scores.

Each function is a step of the command line, with the same options and the same store.
docs/reference/python.md describes them.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

# A user's own pipeline.py or embeddings.py comes first on Python's path, and would hide ours.
for _package, _part in (("pipeline", "plugins"), ("embeddings", "trainers"), ("zsl", "models")):
    _found = find_spec(_package)
    if _found and _found.origin and not Path(_found.origin).with_name(_part).is_dir():
        raise ImportError(f"{_found.origin} hides tagvec's own package {_package}; rename it")

from pipeline.plugins.protocols import Classes
from pipeline.plugins.protocols import ModelPlugin as Model
from pipeline.plugins.protocols import RecipePlugin as Recipe

__all__ = [
    "Classes",
    "Model",
    "Recipe",
    "classify",
    "count_pairs",
    "evaluate",
    "features",
    "fit",
    "import_corpus",
    "load_release",
    "load_vectors",
    "prototypes",
    "publish",
    "report",
    "run",
    "tag",
    "train",
]

if TYPE_CHECKING:
    from tagvec.steps import (
        classify,
        count_pairs,
        evaluate,
        features,
        fit,
        import_corpus,
        load_release,
        load_vectors,
        prototypes,
        publish,
        report,
        run,
        tag,
        train,
    )
else:
    # The steps load on first use, so that a plug-in's `import tagvec` costs next to nothing.
    def __getattr__(name: str) -> object:
        if name in ("results", "testing"):
            return import_module(f"tagvec.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'tagvec' has no attribute {name!r}")
        return getattr(import_module("tagvec.steps"), name)

    def __dir__() -> list[str]:
        return __all__
