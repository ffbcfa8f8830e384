"""Finding columns by their usual names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pipeline.errors import InputError


@dataclass(frozen=True)
class Columns:
    """How to find each field's column in a header: by its usual names, or by the user's choice."""

    names: Mapping[str, Sequence[str]]  # each field's usual column names, best first
    chosen: Mapping[str, str] = field(default_factory=dict)  # columns that the user named
    advice: str = ""  # what to do about a missing column

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """The position of each field that `header` has."""
        keys = [_key(cell) for cell in header]
        taken = set(map(_key, self.chosen.values()))
        found = {}
        for name, usual in self.names.items():
            if name in self.chosen:
                candidates = [_key(self.chosen[name])]
            else:
                candidates = [key for key in map(_key, usual) if key not in taken]
            present = [key for key in candidates if key in keys]
            if present and present[0]:  # a column without a name matches nothing
                found[name] = keys.index(present[0])
        return found

    def require(self, header: Sequence[str], any_of: Sequence[str], source: object) -> None:
        """Refuse a header that lacks a chosen column, or every field of `any_of`."""
        found = self.locate(header)
        missing = [column for name, column in self.chosen.items() if name not in found]
        if missing:
            wanted = repr(missing[0])
        elif not any(name in found for name in any_of):
            wanted = " or ".join(map(repr, any_of))
        else:
            return
        shown = ", ".join(repr(cell[:40]) for cell in header[:20] if cell)
        raise InputError(f"{source} has no column {wanted}; it has {shown}{self.advice}")

    def check(self, header: Sequence[str], any_of: Sequence[str], source: object) -> None:
        """As `require`, and refuse a column that occurs twice."""
        self.require(header, any_of, source)
        keys = [_key(cell) for cell in header]
        for position in self.locate(header).values():
            if keys.count(keys[position]) > 1:
                raise InputError(f"{source} has two columns named {header[position]!r}")


def _key(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold())) or name
