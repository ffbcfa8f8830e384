"""Class lists in JSON, in YAML, or as a Python literal."""

import ast
import json
import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipeline.classes.formats.nested import rows_in, without_repeats
from pipeline.classes.formats.rows import FLAG, Row
from pipeline.errors import InputError

MAX_JSON_BYTES = 64 << 20
MAX_TEXT_BYTES = 4 << 20  # for the slower parsers
CATEGORIES = re.compile(rb'"categories"\s{0,20}:\s{0,20}(?=\[\s{0,100}\{)')
OVERLAP_BYTES = 200  # more than CATEGORIES can match
SPACE = re.compile(r"\s*")


def first_bytes(path: Path, count: int) -> bytes:
    """Return the start of a file, which may be compressed."""
    try:
        with pa.input_stream(path) as stream:
            return stream.read(count)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def whole_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Return a file's text, refusing more than `limit` bytes."""
    content = first_bytes(path, limit + 1)
    if len(content) > limit:
        raise InputError(f"{path} is over {limit >> 20} MiB; save its classes as a table")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def read_json(path: Path) -> list[Row]:
    """Read JSON or JSON Lines. Of a large annotations file, only `categories` is parsed."""
    decoder = json.JSONDecoder(object_pairs_hook=without_repeats)
    is_large = len(first_bytes(path, MAX_JSON_BYTES + 1)) > MAX_JSON_BYTES
    text = _from_categories_on(path) if is_large else whole_text(path, MAX_JSON_BYTES)
    values: list[Any] = []
    try:
        position = _after_space(text, 0)
        while position < len(text) and not (is_large and values):
            value, end = decoder.raw_decode(text, position)
            values.append(value)
            position = _after_space(text, end)
    except json.JSONDecodeError as error:
        place = "in 'categories'" if is_large else f"line {error.lineno}"
        raise InputError(
            f"{path}, {place}: not valid JSON ({error.msg}); "
            f"for a Python list or dict, give {FLAG} python"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return rows_in(values[0] if len(values) == 1 else values, path)


def read_yaml(path: Path) -> list[Row]:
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
                    without_repeats((key.value, value) for key, value in node.value)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML ({error.problem})") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None
    rows = rows_in(content, path)
    count = content.get("nc") if isinstance(content, dict) else None
    if isinstance(count, str) and count != str(len(rows)):
        raise InputError(f"{path} says 'nc: {count}', but names {len(rows):,} classes")
    return rows


def read_python(path: Path) -> list[Row]:
    """Read one list, tuple or dict, which may be assigned to a name. No code is run."""
    text = whole_text(path)
    try:
        statements = ast.parse(text.lstrip(" \t")).body
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno or 1}: not Python ({error.msg})") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"{path} is not a Python list or dict") from None
    literals = []
    for statement in statements:
        value = getattr(statement, "value", None)
        if isinstance(value, ast.List | ast.Tuple | ast.Dict):
            literals.append(value)
    if len(literals) != 1:
        raise InputError(f"{path} should hold one Python list or dict, and holds {len(literals)}")
    return rows_in(_value_of(literals[0], path), path)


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


def _after_space(text: str, position: int) -> int:
    space = SPACE.match(text, position)
    return space.end() if space else position


def _from_categories_on(path: Path) -> str:
    """The text from the list `categories` on. Parsing all annotations would take gigabytes."""
    text = b""
    with pa.input_stream(path) as stream:
        while block := stream.read(MAX_JSON_BYTES):
            text = text[-OVERLAP_BYTES:] + block
            match = CATEGORIES.search(text)
            if match:
                # The block may end within a character, after the list.
                return (text[match.end() :] + stream.read(MAX_JSON_BYTES)).decode(errors="replace")
    raise InputError(f"{path} is over {MAX_JSON_BYTES >> 20} MiB, and has no list 'categories'")
