"""Finding the classes in the lists and maps that JSON, YAML and Python files hold."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipeline.classes import imagenet
from pipeline.classes.formats.rows import FLAG, Row
from pipeline.classes.formats.table import COLUMNS, OTHER_IDS, OTHER_NAMES
from pipeline.errors import InputError
from pipeline.files.columns import Columns

# The keys under which a file may keep its classes, best first.
CONTAINERS = (
    *("id2label", "names", "categories", "classes", "class_names", "labels", "label_names"),
    *("label_map", "label2id", "class_to_idx", "class_indices"),
    *("dataset_info", "features", "label"),  # the way into Hugging Face's dataset_info.json
)
HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
OBJECT_KEYS = Columns(
    {
        **COLUMNS.names,
        "id": ("id", "class id", *OTHER_IDS, "wnid"),
        "name": ("display name", "name", "class name", *OTHER_NAMES, "title", "label", "class"),
        "synonyms": ("synonyms", "synonym", "common name"),
        "definition": (*COLUMNS.names["definition"], "def"),
    }
)


def rows_in(content: Any, path: Path) -> list[Row]:
    """Return the classes of a parsed file. A list called `names` is numbered from 0, as in YOLO."""
    key = None
    while inner := _container_in(content):
        key = inner
        content = content[key]
    if isinstance(content, dict):
        pairs = _ids_and_values(content, path)
    elif isinstance(content, list | tuple):
        pairs = [(str(at) if key == "names" else "", value) for at, value in enumerate(content)]
    else:
        raise _no_classes(path)

    rows = []
    for number, (class_id, value) in enumerate(pairs, start=1):
        fields = _fields(value)
        if not fields.get("name") and not imagenet.WORDNET_ID.fullmatch(fields.get("id", "")):
            raise InputError(f"{path}, entry {number}: expected a name, or an object with a 'name'")
        if HALF_CHARACTER.search(class_id + "".join(fields.values())):
            raise InputError(f"{path}, entry {number}: a \\u escape is only half of a character")
        rows.append(Row(f"entry {number}", {"id": class_id} | fields))
    # The order of a map means nothing.
    if isinstance(content, dict) and all(_is_number(row.fields["id"]) for row in rows):
        rows.sort(key=lambda row: int(row.fields["id"]))
    return rows


def without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Make a map, refusing a repeated key, of which parsers would silently keep the last."""
    content = {}
    for key, value in pairs:
        if key in content:
            raise ValueError(f"the key {key!r} occurs twice")
        content[key] = value
    return content


def _container_in(content: Any) -> str | None:
    if isinstance(content, dict):
        for key in CONTAINERS:
            if isinstance(content.get(key), dict | list | tuple):
                return key
    return None


def _ids_and_values(content: dict[Any, Any], path: Path) -> list[tuple[str, Any]]:
    """Tell a map from ids to names from one from names to ids."""
    values = content.values()
    has_id_keys = all(_is_number(key) or _is_code(key) for key in content)
    has_id_values = all(_is_number(value) or _is_synset(value) for value in values)
    if all(type(value) is int for value in values) or (has_id_values and not has_id_keys):
        return [(_text(class_id), name) for name, class_id in content.items()]
    if has_id_keys or all(isinstance(value, dict) for value in values):
        return [(_text(class_id), value) for class_id, value in content.items()]
    raise _no_classes(path)


def _fields(value: Any) -> dict[str, str]:
    if isinstance(value, dict):
        values = list(value.values())
        positions = OBJECT_KEYS.locate([_text(key) for key in value])
        fields = {field: _text(values[at]) for field, at in positions.items()}
        if "id" not in fields and type(value.get("label")) is int:
            fields["id"] = str(value["label"])
        if not _is_synset(fields.get("wordnet")):
            fields.pop("wordnet", None)  # LVIS writes "otter.n.01"
        return {field: text for field, text in fields.items() if text}
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    if is_pair and (_is_synset(value[0]) or _is_number(value[0])):  # Keras: ["n01440764", "tench"]
        return {"id": _text(value[0]), "name": _text(value[1])}
    if is_pair and type(value[1]) is int:
        return {"id": _text(value[1]), "name": _text(value[0])}
    return {"name": _text(value)}


def _text(value: Any) -> str:
    """A name or number as text, a list of names with commas, and anything else as nothing."""
    if isinstance(value, list | tuple):
        return ", ".join(item for item in value if isinstance(item, str))
    return str(value).strip() if type(value) in (str, int) else ""


def _is_number(value: Any) -> bool:
    digits = _text(value).removeprefix("-")
    return digits.isdecimal() and len(digits) <= 18


def _is_code(value: Any) -> bool:
    """Whether it is like n01440764 or /m/01g317."""
    text = _text(value)
    return text.startswith("/") or (text[1:].isdecimal() and text[0].isalpha())


def _is_synset(value: Any) -> bool:
    return isinstance(value, str) and bool(imagenet.WORDNET_ID.fullmatch(value))


def _no_classes(path: Path) -> InputError:
    return InputError(
        f"{path} holds no list of classes, no map between numbers and names, and no key such as "
        f"'names', 'categories' or 'id2label'; if it has one name per line, give {FLAG} plain"
    )
