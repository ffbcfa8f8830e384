"""Finding the classes in the lists and maps that JSON, YAML and Python files hold."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipeline.classes import imagenet
from pipeline.classes.formats.table import FLAG, KEY_FLAG, Row, locate_fields
from pipeline.errors import InputError
from pipeline.files.columns import listed
from pipeline.files.text import SURROGATE

# The keys under which a file keeps its classes whatever else it lists, best first.
CONTAINERS = (
    *("id2label", "names", "categories", "classes", "class_names", "labels", "label_names"),
    *("label_map", "label2id", "class_to_idx", "class_indices"),
    *("dataset_info", "features", "label"),  # the way into Hugging Face's dataset_info.json
)
MAX_DEPTH = 8
MAX_KEYS = 100  # of the objects that stand for classes
ID_KEY = re.compile(r"[-A-Za-z]?\d+|/.*")  # such as 7, n01440764 or /m/01g317
NO_CLASS = re.compile(r"\{\w*\}|^[\d.]+$")  # a prompt or a number


def rows_in(content: Any, path: Path, key: str | None) -> list[Row]:
    """Return the classes of a parsed file. `key` picks one of several lists, or the names' key."""
    lists = _lists_in(content, "", key)
    if len(lists) > 1:
        names = [place.removeprefix(".") for place in lists]
        raise InputError(f"{path} holds the lists {listed(names)}; pick one with {KEY_FLAG} NAME")
    if not lists:
        wanted = f"under the key {key!r}" if key else "as names, objects with a 'name' or a map"
        raise InputError(
            f"{path} holds no list of classes {wanted}; give the right key as {KEY_FLAG} NAME, "
            f"or {FLAG} plain if it has one name per line"
        )
    [rows] = lists.values()
    for place, fields in rows:
        if not _is_named(fields):
            raise InputError(f"{path}, {place}: expected a name, or an object with a 'name'")
        if SURROGATE.search("".join(fields.values())):
            raise InputError(f"{path}, {place}: a \\u escape is only half of a character")
    return rows


def without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Make a map, refusing a repeated key, of which parsers would silently keep the last."""
    content = {}
    for key, value in pairs:
        if key in content:
            raise ValueError(f"the key {key!r} occurs twice")
        content[key] = value
    return content


def _lists_in(content: Any, place: str, key: str | None) -> dict[str, list[Row]]:
    """Every list of classes within `content`, by the keys that lead to it, as in `.data.names`."""
    last = place.rpartition(".")[2]
    if last == "features" and isinstance(content, list):  # as in a data set's card
        content = {item.get("name"): item for item in content if isinstance(item, dict)}
    inner = content if isinstance(content, dict) and place.count(".") < MAX_DEPTH else {}
    is_picked = f".{key}." in f"{place}."
    for name in CONTAINERS:
        if name in inner and (lists := _lists_in(inner[name], f"{place}.{name}", key)):
            return lists

    rows = []
    if last not in ("features", "licenses", "splits"):
        rows = _rows(content, last == "names", None if is_picked else key)
    names = [row.fields.get("name", "") for row in rows if _is_named(row.fields)]
    if not place or last in CONTAINERS:
        is_list = bool(names) or content == []
    else:  # under an unknown key, a list may hold anything
        is_list = len(names) > 1 and not any(map(NO_CLASS.search, names[:2]))
    if is_list:
        return {place: rows}
    lists = {}
    for name, value in inner.items():
        lists |= _lists_in(value, f"{place}.{name}", key)
    return lists


def _rows(content: Any, is_numbered: bool, key: str | None) -> list[Row]:
    """Read a list or a map as classes. A list called `names` is numbered from 0, as in YOLO."""
    if isinstance(content, list | tuple):
        pairs = [(str(at) if is_numbered else "", value) for at, value in enumerate(content)]
    else:
        pairs = _ids_and_values(content) if isinstance(content, dict) else []
    objects = [{"key": class_id} | value for class_id, value in pairs if isinstance(value, dict)]
    header = list(dict.fromkeys(name for each in objects for name in each))[:MAX_KEYS]
    # An object with a list of `names` holds classes, and is none itself.
    header = [name for name in header if name not in ("names", "classes", "labels", "categories")]
    if key and key not in header:
        return []
    table = [[_text(each.get(name)) for name in header] for each in objects]
    positions = locate_fields(list(map(str, header)), table, key)

    rows = []
    cells = iter(table)
    for number, (class_id, value) in enumerate(pairs, start=1):
        fields = _fields(next(cells), positions) if isinstance(value, dict) else _pair(value)
        rows.append(Row(f"entry {number}", {"id": class_id} | fields))
    # The order of a map means nothing.
    if isinstance(content, dict) and all(_is_number(row.fields["id"]) for row in rows):
        rows.sort(key=lambda row: int(row.fields["id"]))
    return rows


def _ids_and_values(content: dict[Any, Any]) -> list[tuple[str, Any]]:
    """Tell a map from ids to names from one from names to ids."""
    values = content.values()
    has_id_keys = all(ID_KEY.fullmatch(_text(key)) for key in content)
    has_id_values = all(_is_number(value) or _is_synset(value) for value in values)
    if all(type(value) is int for value in values) or (has_id_values and not has_id_keys):
        return [(_text(class_id), name) for name, class_id in content.items()]
    if has_id_keys or all(isinstance(value, dict) for value in values):
        return [(_text(class_id), value) for class_id, value in content.items()]
    return []


def _fields(cells: list[str], positions: dict[str, int]) -> dict[str, str]:
    fields = {field: cells[at] for field, at in positions.items() if cells[at]}
    if not imagenet.stated_sense(fields.get("wordnet", "")):
        fields.pop("wordnet", None)  # other programs may keep anything under such a key
    return fields


def _pair(value: Any) -> dict[str, str]:
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    if is_pair and (_is_synset(value[0]) or _is_number(value[0])):  # Keras: ["n01440764", "tench"]
        return {"id": _text(value[0]), "name": _text(value[1])}
    if is_pair and type(value[1]) is int:
        return {"id": _text(value[1]), "name": _text(value[0])}
    return {"name": "n/a" if value in (None, "") else _text(value)}


def _is_named(fields: dict[str, str]) -> bool:
    return bool(fields.get("name")) or _is_synset(fields["id"])


def _text(value: Any) -> str:
    """A name or number as text, a list of names with commas, and anything else as nothing."""
    if isinstance(value, list | tuple):
        return ", ".join(item for item in value if isinstance(item, str))
    return str(value).strip() if type(value) in (str, int) else ""


def _is_number(value: Any) -> bool:
    digits = _text(value).removeprefix("-")
    return digits.isdecimal() and len(digits) <= 18


def _is_synset(value: Any) -> bool:
    return isinstance(value, str) and bool(imagenet.WORDNET_ID.fullmatch(value))
