"""A list of values for `user_filter` or `share` makes one corpus for each value."""

from typing import Any

VARYING_KEYS = ("user_filter", "share")


def expand_variants(tables: dict[str, Any]) -> dict[str, Any]:
    """The [corpora] tables of a config, before they are checked, with one value for each key."""
    for key in VARYING_KEYS:
        expanded = []
        for name, table in tables.items():
            expanded += _variants(name, table, key)
        tables = dict(expanded)
        if len(tables) < len(expanded):
            raise ValueError(f"the values of {key!r} give two corpora the same name")
    return tables


def _variants(name: str, table: Any, key: str) -> list[tuple[str, Any]]:
    values = table.get(key) if isinstance(table, dict) else None
    is_list = isinstance(values, list) and all(isinstance(each, int | float) for each in values)
    if not (values and is_list):
        return [(name, table)]
    if key == "share" and not 0 < min(values) <= max(values) <= 1:
        raise ValueError(f"the shares of {name!r} must be above 0 and at most 1")
    return [(name + _suffix(key, value), table | {key: value}) for value in values]


def _suffix(key: str, value: float) -> str:
    if key == "user_filter":
        return "" if value else "-unfiltered"
    return "" if value == 1 else f"-{100 * value:g}pc"
