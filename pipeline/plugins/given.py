"""Plug-ins that a Python program hands over as objects. Everything else knows them by name."""

import sys
from typing import Any

from pipeline.errors import InputError
from pipeline.plugins.plugin import named_parameters, value_checksum
from pipeline.plugins.runs import current_run
from pipeline.store.manifest import digest

# The latest object of each name that cannot be imported by that name.
GIVEN: dict[str, Any] = {}
_RUN_OF_NAME: dict[str, str] = {}  # in which each of those names was last given
LONGEST_SETTING_SHOWN = 30


def name_of(plugin: object) -> str:
    """The name that stands for a plug-in's class or instance from now on. A name stays as it is."""
    if isinstance(plugin, str):
        return plugin
    if isinstance(plugin, list | tuple | set | dict):
        raise InputError("give one model or recipe here; to compare several, use `run`")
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
