"""TensorFlow's label maps: `item { id: 1 name: "/m/01g317" display_name: "person" }`."""

import re
from pathlib import Path

from pipeline.classes.formats.documents import whole_text
from pipeline.classes.formats.rows import Row
from pipeline.errors import InputError

TOKEN = re.compile(
    r"""[\s,;]+ | \#.*
    | (?P<open>\w++\s*+:?\s*+\{) | (?P<close>\})
    | (?P<key>\w++)\s*+:\s*+(?P<value>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[\w.-]+)
    """,
    re.VERBOSE,
)
ESCAPED_QUOTE = re.compile(r"""\\(["'\\])""")


def read_pbtxt(path: Path) -> list[Row]:
    """Read each item's id and name. Blocks within an item, such as keypoints, are passed over."""
    text = whole_text(path)
    items: list[tuple[int, dict[str, str]]] = []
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
                items.append((line, {}))
        elif token["close"]:
            depth -= 1
        elif token["key"] and depth == 1:
            items[-1][1][token["key"]] = _unquoted(token["value"])
        line += token[0].count("\n")
        position = token.end()
    if depth:
        raise InputError(f"{path}, line {items[-1][0]}: this item is not closed")

    rows = []
    for line, item in items:
        name = item.get("display_name") or item.get("name", "")
        class_id = item.get("id") or item.get("label_id", "")
        rows.append(Row(f"line {line}", {"id": class_id, "name": name}))
    return rows


def _unquoted(value: str) -> str:
    return ESCAPED_QUOTE.sub(r"\1", value[1:-1]) if value[0] in "\"'" else value
