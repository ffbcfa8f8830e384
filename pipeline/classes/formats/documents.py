"""Class lists in JSON, in YAML, as a Python literal, or as a TensorFlow label map."""

import ast
import json
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.classes.formats.nested import rows_in, without_repeats
from pipeline.classes.formats.table import FLAG, Row
from pipeline.errors import InputError
from pipeline.files.text import as_text, json_values, open_text, read_start

MAX_JSON_BYTES = 64 << 20
MAX_TEXT_BYTES = 4 << 20  # for the slower parsers
CATEGORIES = re.compile(rb'"categories"\s{0,20}:\s{0,20}(?=\[\s{0,100}\{)')
OVERLAP_BYTES = 200  # more than CATEGORIES can match
TOKEN = re.compile(
    r"""[\s,;]+ | \#.*
    | (?P<open>\w++\s*+:?\s*+\{) | (?P<close>\})
    | (?P<key>\w++)\s*+:\s*+(?P<value>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[\w.-]+)
    """,
    re.VERBOSE,
)
ESCAPED_QUOTE = re.compile(r"""\\(["'\\])""")


def whole_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Return a file's text, refusing more than `limit` bytes."""
    content = read_start(path, limit + 1)
    if len(content) > limit:
        raise InputError(f"{path} is over {limit >> 20} MiB; save its classes as a table")
    return as_text(content, path)


def read_json(path: Path, key: str | None) -> list[Row]:
    """Read JSON or JSON Lines. Of a large annotations file, only `categories` is parsed."""
    decoder = json.JSONDecoder(object_pairs_hook=without_repeats)
    is_large = len(read_start(path, MAX_JSON_BYTES + 1)) > MAX_JSON_BYTES
    text = _from_categories_on(path) if is_large else whole_text(path, MAX_JSON_BYTES)
    try:
        values = list(islice(json_values(text, decoder), 1 if is_large else None))
    except json.JSONDecodeError as error:
        place = "in 'categories'" if is_large else f"line {error.lineno}"
        raise InputError(
            f"{path}, {place}: not valid JSON ({error.msg}); "
            f"for a Python list or dict, give {FLAG} python"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return rows_in(values[0] if len(values) == 1 else values, path, key)


def read_yaml(path: Path, key: str | None) -> list[Row]:
    """Read YAML, such as YOLO's data.yaml."""
    import yaml

    text = whole_text(path)
    try:
        # This loader builds only text, lists and maps, so the classes `no` and `007` stay as typed.
        loader = yaml.BaseLoader(text)
        root = loader.get_single_node()
        content = loader.construct_document(root) if root else []
        if isinstance(root, yaml.MappingNode):
            for node in (root, *(value for _, value in root.value)):
                if isinstance(node, yaml.MappingNode):
                    without_repeats((name.value, value) for name, value in node.value)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML ({error.problem})") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None
    rows = rows_in(content, path, key)
    count = content.get("nc") if isinstance(content, dict) else None
    if isinstance(count, str) and count != str(len(rows)):
        raise InputError(f"{path} says 'nc: {count}', but names {len(rows):,} classes")
    return rows


def read_python(path: Path, key: str | None) -> list[Row]:
    """Read the lists, tuples and dicts of a module or of its classes. No code is run."""
    text = whole_text(path)
    try:
        module = ast.parse(text.lstrip(" \t"))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno or 1}: not Python ({error.msg})") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"{path} is not a Python list or dict") from None
    literals = {}
    for node in ast.walk(module):
        value = getattr(node, "value", None)
        if isinstance(value, ast.List | ast.Tuple | ast.Dict):
            target = getattr(node, "targets", [getattr(node, "target", node)])[0]
            name = getattr(target, "id", None) or getattr(target, "arg", f"line {value.lineno}")
            literals[name if name not in literals else f"{name} on line {value.lineno}"] = value
    literals.pop("__all__", None)
    if len(literals) == 1 and key not in literals:
        return rows_in(_value_of(literals.popitem()[1], path), path, key)
    values = {}
    for name, literal in literals.items():
        with suppress(InputError):  # such as a list of functions that make prompts
            values[name] = _value_of(literal, path)
    return rows_in(values, path, key)


def _value_of(literal: ast.expr, path: Path) -> Any:
    try:
        content = ast.literal_eval(literal)
    except (ValueError, TypeError, RecursionError):
        raise InputError(
            f"{path}, line {literal.lineno}: the list may hold only quoted text and numbers"
        ) from None
    if isinstance(literal, ast.Dict) and len(content) < len(literal.keys):
        raise InputError(f"{path}, line {literal.lineno}: a key of this dict occurs twice")
    return content


def _from_categories_on(path: Path) -> str:
    """The text from the list `categories` on. Parsing all annotations would take gigabytes."""
    text = b""
    with open_text(path) as stream:
        while block := stream.read(MAX_JSON_BYTES):
            text = text[-OVERLAP_BYTES:] + block
            match = CATEGORIES.search(text)
            if match:
                # The block may end within a character, after the list.
                return (text[match.end() :] + stream.read(MAX_JSON_BYTES)).decode(errors="replace")
    raise InputError(f"{path} is over {MAX_JSON_BYTES >> 20} MiB, and has no list 'categories'")


def read_pbtxt(path: Path) -> list[Row]:
    """Read each item's id and name. Blocks within an item, such as keypoints, are passed over."""
    text = whole_text(path)
    items: list[Row] = []
    position = 0
    line = 1
    depth = 0
    while position < len(text):
        token = TOKEN.match(text, position)
        if not token or (depth == 0 and (token["close"] or token["key"])):
            raise InputError(f"{path}, line {line}: expected item {{ id: 1 name: 'otter' }}")
        if token["open"]:
            depth += 1
            if depth == 1:
                items.append(Row(f"line {line}", {}))
        elif token["close"]:
            depth -= 1
        elif token["key"] and depth == 1:
            items[-1].fields[token["key"]] = _unquoted(token["value"])
        line += token[0].count("\n")
        position = token.end()
    if depth:
        raise InputError(f"{path}, {items[-1].place}: this item is not closed")

    rows = []
    for place, item in items:
        name = item.get("display_name") or item.get("name", "")
        class_id = item.get("id") or item.get("label_id", "")
        rows.append(Row(place, {"id": class_id, "name": name}))
    return rows


def _unquoted(value: str) -> str:
    return ESCAPED_QUOTE.sub(r"\1", value[1:-1]) if value[0] in "\"'" else value
