"""A config that is a dict, which may hold objects where a TOML file holds names and paths."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.plugins.loading import name_of
from pipeline.store.artifact import Given, InMemory
from pipeline.workflows.config import Config, parse_config
from tagvec.arguments import Inputs, are_paths, as_path, is_path
from tagvec.results import Release
from tagvec.values import has_keys, is_table


def config_from(given: Mapping[str, Any], files: Inputs) -> Config:
    """Check a dict as a config. The dict itself is left as it is."""
    content = dict(given)
    _name_plugins(content, "models", "recipes")
    if isinstance(content.get("publish"), Mapping):
        content["publish"] = dict(content["publish"])
        _name_plugins(content["publish"], "model", "recipe")

    for place, table in _named_tables(content, "corpora"):
        if _is_in_memory(table.get("files")):
            table["files"] = files.records(table["files"], f"{place}.files")
        for key in ("classes", "collect"):
            if table.get(key) is not None and not is_path(table[key]):
                table[key] = files.classes(table[key], f"{place}.{key}")

    for place, table in _named_tables(content, "datasets"):
        _name_plugins(table, "models")
        labels = table.pop("labels", None)
        if labels is not None or _is_in_memory(table.get("features")):
            table["features"] = files.features(table.get("features"), labels, f"{place}.features")
        classes: Any = table.get("classes")
        if _is_in_memory(classes):
            splits = classes if _are_class_lists(classes) else [classes]
            table["classes"] = [files.classes(each, f"{place}.classes") for each in splits]

    for place, table in _named_tables(content, "embeddings"):
        for key in ("file", "start_from"):
            if _is_in_memory(table.get(key)):
                table[key] = files.stored(files.vectors(table[key], f"{place}.{key}"))
        if table.get("prototypes") is not None:
            order = _first_class_list(content) if _is_bare_array(table["prototypes"]) else None
            table["prototypes"] = files.prototypes(
                table["prototypes"], order, f"{place}.prototypes"
            )
    return parse_config(_as_in_toml(content))


def _is_bare_array(value: object) -> bool:
    return not (is_path(value) or has_keys(value) or isinstance(value, Release))


def _first_class_list(content: dict[str, Any]) -> Given | None:
    """The class list whose order an array of prototypes follows."""
    for place, table in _named_tables(content, "datasets"):
        lists = table.get("xlsa17") or table.get("classes")
        first = lists[0] if isinstance(lists, list | tuple) and lists else lists
        return first if isinstance(first, InMemory) else as_path(first, f"{place}.classes")
    return None


def _named_tables(content: dict[str, Any], key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each table such as [datasets.NAME], copied so that it may be changed."""
    if not isinstance(content.get(key), Mapping):
        return
    tables = content[key] = dict(content[key])
    for name, table in tables.items():
        if isinstance(table, Mapping):
            tables[name] = dict(table)
            yield f"{key}.{name}", tables[name]


def _name_plugins(table: dict[str, Any], *keys: str) -> None:
    for key in keys:
        value = table.get(key)
        if isinstance(value, list | tuple):
            table[key] = [name_of(each) for each in value]
        elif value is not None:
            table[key] = name_of(value)


def _is_in_memory(value: object) -> bool:
    return value is not None and not is_path(value) and not are_paths(value)


def _are_class_lists(value: object) -> bool:
    if not isinstance(value, list | tuple):
        return False
    return any(is_table(each) or isinstance(each, list) for each in value)


def _as_in_toml(value: Any) -> Any:
    """Paths as text, tuples as lists, and no key whose value is None."""
    if isinstance(value, Mapping):
        return {key: _as_in_toml(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_as_in_toml(each) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
