"""Finding the plug-in that a user names or hands over. Nothing else imports a user's code."""

import sys
from collections.abc import Collection, Mapping
from contextlib import redirect_stdout
from functools import reduce
from importlib import import_module, invalidate_caches
from math import prod
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, suggest
from pipeline.plugins.plugin import Plugin, describe, named_parameters, value_checksum
from pipeline.plugins.runs import current_run
from pipeline.store.manifest import digest

# The latest object of each name that cannot be imported by that name.
GIVEN: dict[str, Any] = {}
_RUN_OF_NAME: dict[str, str] = {}  # in which each of those names was last given
LONGEST_SETTING_SHOWN = 30

METHODS = {"model": ("fit", "scores"), "recipe": ("transform",)}
MAX_GRID_POINTS = 10_000

_LOADED: dict[tuple[str, str], Plugin] = {}


def name_of(plugin: object) -> str:
    """The name that stands for a plug-in's class or instance from now on. A name stays as it is."""
    if isinstance(plugin, str):
        return plugin
    if isinstance(plugin, list | tuple | set | dict):
        raise InputError("give one model or recipe here; to compare several, use tagvec.run")
    cls = plugin if isinstance(plugin, type) else type(plugin)
    name = f"{cls.__module__}:{cls.__name__}"
    settings = {} if plugin is cls else getattr(plugin, "__dict__", {})
    declared = {*getattr(cls, "GRID", {}), *dir(cls), *(named_parameters(cls) if settings else ())}
    shown = []
    for key, value in settings.items():
        if key in declared and _is_short(value):
            shown.append(f"{key}={value!r}")
    if shown:
        name += f"({', '.join(shown)})"
    is_importable = getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls
    if len(shown) < len(settings) or not is_importable:
        hidden = {key: value_checksum(value) for key, value in settings.items()}
        name += f"#{digest(hidden)[:6]}"
    if is_importable and plugin is cls:
        GIVEN.pop(name, None)
        return name

    # Two plug-ins of one run may still get the same name, as when a function makes classes.
    while "#" in name and _RUN_OF_NAME.get(name) == current_run() and GIVEN[name] is not plugin:
        name += "'"
    GIVEN[name] = plugin
    _RUN_OF_NAME[name] = current_run()
    return name


def class_name(name: str) -> str:
    """A plug-in's name without what tells its instances apart."""
    return name.partition("(")[0].partition("#")[0]


def _is_short(value: object) -> bool:
    is_plain = value is None or isinstance(value, bool | int | float | str)
    return is_plain and len(repr(value)) <= LONGEST_SETTING_SHOWN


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
