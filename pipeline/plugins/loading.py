"""Finding the plug-in that a user names. Nothing else makes tagvec import a user's code."""

import sys
from collections.abc import Collection, Mapping
from contextlib import redirect_stdout
from functools import reduce
from importlib import import_module, invalidate_caches
from math import prod
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, suggest
from pipeline.plugins.given import GIVEN
from pipeline.plugins.plugin import Plugin, describe, named_parameters

METHODS = {"model": ("fit", "scores"), "recipe": ("transform",)}
MAX_GRID_POINTS = 10_000

_LOADED: dict[tuple[str, str], Plugin] = {}


def load_plugin(
    kind: str, name: str, built_in: Collection[str] = (), folder: Path | None = None
) -> Plugin:
    """Load and check a model or recipe. Its module may also lie here, or in `folder`."""
    if name in GIVEN:
        target = GIVEN[name]
    elif ":" in name:
        for place in filter(None, [folder, Path.cwd()]):
            if str(place.resolve()) not in sys.path:
                sys.path.append(str(place.resolve()))  # last, so that it hides no library
        target = _imported(kind, name, name)
    else:
        registered = _registered(kind)
        if name.lower() not in registered:
            advice = suggest(name, [*built_in, *registered])
            own = "" if advice.endswith("?") else ", or your own as module:Class"
            raise InputError(f"unknown {kind} {name!r}; {advice}{own}")
        name = name.lower()
        target = _imported(kind, name, registered[name])
    _check(kind, name, target)
    _LOADED[kind, name] = Plugin(kind, name, target)
    return _LOADED[kind, name]


def loaded_plugin(kind: str, name: str) -> Plugin:
    """A plug-in as it was when last named."""
    return _LOADED.get((kind, name)) or load_plugin(kind, name)


def _registered(kind: str) -> dict[str, str]:
    """The `module:Class` of each name that an installed package registers."""
    from importlib.metadata import entry_points

    return {entry.name.lower(): entry.value for entry in entry_points(group=f"tagvec.{kind}s")}


def _imported(kind: str, name: str, location: str) -> Any:
    module_name, _, attribute = (part.strip() for part in location.partition(":"))
    parts = [*module_name.split("."), *attribute.split(".")]
    if module_name.endswith(".py") or not all(part.isidentifier() for part in parts):
        raise InputError(f"name the {kind} {name!r} as module:Class, as in my_code:Mine")
    invalidate_caches()  # the file may have been written since Python started
    try:
        with redirect_stdout(sys.stderr):
            module = import_module(module_name)
    except (Exception, SystemExit) as error:
        raise InputError(f"the {kind} {name} cannot be imported: {describe(error)}") from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        file = getattr(module, "__file__", None) or module_name
        raise InputError(f"the {kind} {name} is missing: {file} has no {attribute!r}") from None


def _check(kind: str, name: str, target: Any) -> None:
    unwritten = getattr(target, "__abstractmethods__", ())
    for method in METHODS[kind]:
        if method in unwritten or not callable(getattr(target, method, None)):
            base = f"tagvec.{kind.title()}"
            raise InputError(f"the {kind} {name} has no method {method!r}; see {base}")
    grid = getattr(target, "GRID", {})
    if not isinstance(grid, Mapping) or not all(isinstance(key, str) for key in grid):
        raise InputError(f"the GRID of {name} should be a dict, as in {{'penalty': [0.1, 1]}}")
    for setting, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Collection) or len(values) == 0:
            raise InputError(f"the GRID of {name} should give {setting!r} a list of values")
        if setting in ("seed", "device"):
            raise InputError(f"the GRID of {name} cannot hold {setting!r}, which tagvec sets")
    if not isinstance(target, type):
        parameters = named_parameters(type(target))
        not_kept = [each for each in parameters if each not in vars(target)]
        if not_kept and not grid.keys().isdisjoint(parameters):
            raise InputError(
                f"{name} cannot be made again with other settings, since it keeps no attribute "
                f"{not_kept[0]!r}; keep each argument under its own name, or pass the class"
            )
    if prod(len(values) for values in grid.values()) > MAX_GRID_POINTS:
        raise InputError(f"the GRID of {name} has more than {MAX_GRID_POINTS:,} combinations")
