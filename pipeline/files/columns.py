"""Finding columns by their usual names, however a file spells them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pipeline.errors import InputError

# Last words that only say how a column is stored, as in `tag_string` and `name_en`.
TYPES = ("str", "string", "text", "int", "list", "array", "json", "raw", "content", "en")
IN_BRACKETS = re.compile(r"\(.*\)|\[.*\]")
WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])|\d+")  # also parts `ClassID`
MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class Columns:
    """How to find each field's column in a header: by its usual names, or by the user's choice."""

    names: Mapping[str, Sequence[str]]  # each field's, best first; "* id" is any that ends so
    chosen: Mapping[str, str] = field(default_factory=dict)  # columns that the user named
    advice: str = ""  # what to do about a missing column
    groups: Sequence[str] = ()  # first words that add nothing, as in `photo_title`

    def candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each field that `header` has, the positions of the columns that fit, best first."""
        spellings = [self._spellings(cell) for cell in header]
        found = {
            name: _fitting([column_key(cell)], spellings)[:1] for name, cell in self.chosen.items()
        }
        taken = list(found.values())
        for name, usual in self.names.items():
            if name not in self.chosen:
                keys = [alias.replace(" ", "") for alias in usual]
                found[name] = [at for at in _fitting(keys, spellings) if [at] not in taken]
        return {name: positions for name, positions in found.items() if positions}

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """The position of each field's best column."""
        return {name: positions[0] for name, positions in self.candidates(header).items()}

    def _spellings(self, cell: str) -> list[str]:
        """A column's name as written, and then without a type, a group or a prefix like `XMP:`."""
        if not 0 < len(cell) <= MAX_NAME_LENGTH:
            return []
        spellings = [column_key(cell)]
        for text in (cell, cell.rpartition(":")[2]):
            words = [word.casefold() for word in WORD.findall(IN_BRACKETS.sub("", text))]
            untyped = words[:-1] if len(words) > 1 and words[-1] in TYPES else words
            for form in (words, untyped):
                spellings.append("".join(form))
                if len(form) > 1:
                    spellings.append(f"*{form[-1]}")
                if len(form) > 1 and form[0] in self.groups:
                    spellings.append("".join(form[1:]))
        return spellings

    def require(self, header: Sequence[str], any_of: Sequence[str], source: object) -> None:
        """Refuse a header that lacks a chosen column, or every field of `any_of`."""
        found = self.locate(header)
        missing = [column for name, column in self.chosen.items() if name not in found]
        if missing:
            wanted = repr(missing[0])
        elif not any(name in found for name in any_of):
            wanted = " or ".join(map(repr, any_of[:2]))
        else:
            return
        raise InputError(f"{source} has no column {wanted}; it has {listed(header)}{self.advice}")

    def check(self, header: Sequence[str], any_of: Sequence[str], source: object) -> None:
        """As `require`, and refuse a column that occurs twice."""
        self.require(header, any_of, source)
        keys = [column_key(cell) for cell in header]
        for position in self.locate(header).values():
            if keys.count(keys[position]) > 1:
                raise InputError(f"{source} has two columns named {header[position]!r}")


def listed(names: Sequence[str]) -> str:
    """The names of columns, sheets or lists, as messages show them."""
    shown = ", ".join(repr(name[:40]) for name in names[:30] if name)
    return f"{shown}, ..." if len(names) > 30 else shown


def _fitting(keys: list[str], spellings: list[list[str]]) -> list[int]:
    """The columns that have one of `keys`: by the key's rank, then by how exactly they have it."""
    ranked = []
    for position, own in enumerate(spellings):
        ranks = [(keys.index(key), own.index(key), position) for key in own if key in keys]
        if ranks:
            ranked.append(min(ranks))
    return [position for _, _, position in sorted(ranked)]


def column_key(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold())) or name
