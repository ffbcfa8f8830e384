"""Lists in which a class's place is its id, so that they may repeat a name or mark a gap."""

import re
from collections import Counter

from pipeline.classes.formats.rows import Row
from pipeline.files.columns import listed

PLACEHOLDER = re.compile(r"(?i)n/a|\?+|-+|_*unused[\W_]*\d*")


def keep_places(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """Leave out placeholders, and number a list of bare names if they cannot be its ids.

    Also returns what to tell the user.
    """
    names = [row.fields.get("name", "") for row in rows]
    gaps = {place for place, name in enumerate(names) if PLACEHOLDER.fullmatch(name)}
    counts = Counter(name for place, name in enumerate(names) if place not in gaps)
    repeated = [name for name, count in counts.items() if count > 1]
    is_bare = not any(text for row in rows for key, text in row.fields.items() if key != "name")
    # A file that mostly repeats itself holds the labels of pictures, and is refused later.
    is_numbered = is_bare and bool(gaps or repeated) and 2 * len(counts) >= counts.total()

    warnings = []
    if gaps:
        warnings.append(f"has placeholders such as {names[min(gaps)]!r}, left out ({len(gaps):,})")
    if is_numbered and repeated:
        warnings.append(f"repeats {listed(repeated)}; each stays a class of its own")
    if is_numbered:
        warnings[-1] += ", and each class's id is its place in the list, from 0"
        rows = [Row(row.place, row.fields | {"id": str(at)}) for at, row in enumerate(rows)]
    return [row for place, row in enumerate(rows) if place not in gaps], warnings
