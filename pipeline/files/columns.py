"""Finding columns by their usual names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pipeline.errors import InputError


@dataclass(frozen=True)
class Columns:
    """For each field, the names its column may have, best first, unless the user `chose` one."""

    names: Mapping[str, Sequence[str]]
    chosen: Mapping[str, str] = field(default_factory=dict)
    advice: str = ""  # what to do about a missing column

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """The position of each field that `header` has."""
        keys = [_key(cell) for cell in header]
        taken = set(map(_key, self.chosen.values()))
        found = {}
        for name, usual in self.names.items():
            free = [key for key in map(_key, usual) if key not in taken]
            options = [_key(self.chosen[name])] if name in self.chosen else free
            if key := next((key for key in options if key in keys), None):
                found[name] = keys.index(key)
        return found

    def require(self, header: Sequence[str], any_of: Sequence[str], source: object) -> None:
        """Refuse a header that lacks a chosen column, or every field of `any_of`."""
        found = self.locate(header)
        shown = ", ".join(repr(cell[:40]) for cell in header[:20] if cell)
        lacking = [[column] for name, column in self.chosen.items() if name not in found]
        if not found.keys() & set(any_of):
            lacking.append(list(any_of))
        if lacking:
            wanted = " or ".join(map(repr, lacking[0]))
            raise InputError(f"{source} has no column {wanted}; it has {shown}{self.advice}")

    def check(self, header: Sequence[str], any_of: Sequence[str], source: object) -> None:
        """As `require`, and refuse a column that occurs twice."""
        self.require(header, any_of, source)
        keys = [_key(cell) for cell in header]
        for position in self.locate(header).values():
            if keys.count(keys[position]) > 1:
                raise InputError(f"{source} has two columns named {header[position]!r}")


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())) or name
