"""What every format of class list is read into."""

from typing import NamedTuple

FLAG = "--class-format"
KEY_FLAG = "--class-key"


class Row(NamedTuple):
    """One class as its file gives it."""

    place: str  # where messages point to, such as "line 3"
    fields: dict[str, str]  # by the names of a table's columns, such as "id" and "name"
