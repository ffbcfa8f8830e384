"""Class lists: from the rows of any format to checked classes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.classes.formats.detection import (
    AS_WRITTEN,
    AUTO,
    CAMEL_CASE,
    FORMATS,
    KEY_READERS,
    LINE_READERS,
    Guess,
    guess_format,
)
from pipeline.classes.formats.table import CODE, FLAG, KEY_FLAG, Row
from pipeline.errors import InputError
from pipeline.files.columns import listed
from pipeline.files.workbooks import is_workbook, read_sheets, sheet_as_tsv

WORD_BREAK = re.compile(
    r"""(?<=[a-z])(?=[A-Z])
        (?<!\b[a-z]) (?<!Mc) (?<!Mac) (?<!\b[DL][aei])  # but not in iPod, McIntosh or DeLorean
    | (?<=[A-Z]{2})(?=[A-Z][a-z]{2})  # as in TVStand
    """,
    re.VERBOSE,
)
MIN_SHARE = 0.2  # the other names are single words
PLACEHOLDER = re.compile(r"(?i)n/a|\?+|-+|_*unused[\W_]*\d*")

MAX_CLASSES = 200_000
MAX_DEFINITION_LENGTH = 5000
SPLITS = {
    "seen": "seen",
    "train": "seen",
    "validation": "validation",
    "val": "validation",
    "unseen": "unseen",
    "test": "unseen",
}
SYNONYM = re.compile(r"(?:\([^()]*\)|\[[^\[\]]*\]|[^,;|])+")  # ends at a separator outside brackets
NO_PART_OF_NAME = re.compile(r"^\d{3}\.(?=\D)|^[-*•] ")  # as in CUB's 009.Auk, or a list's bullet
PATH_STEP = re.compile(r"\s*(?:-?>+|[›»→])\s*(?![\s\d=])")  # but not in "age > 60"


def joined_names(names: Sequence[str]) -> list[str]:
    """Return the names that look like CamelCase, or none if they are only a small share."""
    found = [name for name in names if WORD_BREAK.search(name) and " " not in name]
    return found if len(found) >= MIN_SHARE * len(names) else []


def is_camel_case(names: Sequence[str]) -> bool:
    """Whether a list joins words throughout. Where others have spaces, PowerBook is one word."""
    if any(" " in name or "_" in name.strip("_") for name in names):
        return False
    count = len(joined_names(names))
    return count >= 2 or (count == 1 and len(names) == 2)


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


@dataclass(frozen=True)
class ClassEntry:
    """One class of a list. Its first synonym is its name."""

    id: str
    synonyms: tuple[str, ...]
    split: str | None = None
    definition: str | None = None
    parent: str | None = None  # a name, a WordNet id, or the id of a class in the same list
    wordnet: str | None = None  # an id, or a name such as bat.n.01, which only WordNet can resolve

    @property
    def synset(self) -> str | None:
        """The class's WordNet id, if it has one."""
        stated = self.wordnet or self.id
        return stated if imagenet.WORDNET_ID.fullmatch(stated) else None

    @property
    def label(self) -> str:
        """How messages name the class: by its id, with its name if the id does not show it."""
        name = self.synonyms[0]
        if self.id.replace("_", " ").startswith(name.replace("_", " ")):
            return self.id
        return f"{name} [{self.id}]"


@dataclass(frozen=True)
class ClassList:
    """A list's classes, the format that it was read as, and what else it might have meant."""

    classes: list[ClassEntry]
    format: str
    doubts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # of repeated names and placeholders


def parse_class_list(path: Path, class_format: str = AUTO, key: str | None = None) -> ClassList:
    """Read a file in the named format, or else in the one that it looks like.

    `key` picks one of several sheets, lists or columns.
    """
    if is_workbook(path):
        sheets = read_sheets(path)
        with sheet_as_tsv(path, sheets, key, KEY_FLAG) as table:
            return parse_class_list(table, class_format, None if key in sheets else key)
    guess = Guess(class_format) if class_format in FORMATS else guess_format(path, key)
    if guess.format in KEY_READERS:
        rows = KEY_READERS[guess.format](path, key)
    else:
        rows = LINE_READERS[guess.format](path)
    return class_list_of(rows, path, guess, class_format)


def class_list_of(rows: list[Row], path: Path, guess: Guess, class_format: str) -> ClassList:
    """Check the rows of a list, and find what its names leave in doubt."""
    rows, warnings = keep_places(rows)
    classes = _entries(rows, path)
    read_as = guess.format
    doubts = [guess.doubt] if guess.doubt else []
    names = [entry.synonyms[0] for entry in classes]
    may_split = class_format not in ("plain", AS_WRITTEN)
    if class_format == CAMEL_CASE or (may_split and is_camel_case(names)):
        classes = [with_words_apart(entry) for entry in classes]
        read_as += f" in CamelCase ({FLAG} {AS_WRITTEN} keeps names whole)"
    elif may_split and (joined := joined_names(names)):
        doubts.append(
            f"ambiguous: {joined[0]!r} was kept as one word; give {FLAG} {CAMEL_CASE} "
            f"to split such names, or {FLAG} {AS_WRITTEN} to keep them"
        )
    return ClassList(classes, read_as, tuple(doubts), tuple(warnings))


def with_words_apart(entry: ClassEntry) -> ClassEntry:
    """Return the class with its CamelCase names split, and its id unchanged."""
    return replace(entry, synonyms=tuple(WORD_BREAK.sub(" ", name) for name in entry.synonyms))


def require_splits(classes: Sequence[ClassEntry], path: object) -> None:
    """Refuse a list unless every class has a split, and some are seen and some unseen."""
    if not any(entry.split for entry in classes):
        raise InputError(f"{path} has no column 'split' that marks classes as seen or unseen")
    for entry in classes:
        if not entry.split:
            raise InputError(f"{path}: the class {entry.label!r} is marked neither seen nor unseen")
    for split in ("seen", "unseen"):
        if not any(entry.split == split for entry in classes):
            raise InputError(f"{path} marks no class as {split}")


def class_from_name(class_id: str, name: str, split: str | None = None) -> ClassEntry:
    """Make a class from a name that may list synonyms, such as "tench, Tinca tinca"."""
    parts = [NO_PART_OF_NAME.sub("", " ".join(text.split())) for text in SYNONYM.findall(name)]
    synonyms = tuple(dict.fromkeys(part for part in parts if part))
    return ClassEntry(class_id, synonyms or (name,), split)


def _entries(rows: list[Row], path: Path) -> list[ClassEntry]:
    if not rows:
        raise InputError(f"{path} lists no classes")
    if len(rows) > MAX_CLASSES:
        place = rows[MAX_CLASSES].place
        raise InputError(f"{path}, {place}: a class list holds at most {MAX_CLASSES:,} classes")
    entries: dict[str, ClassEntry] = {}
    place_of: dict[str, str] = {}
    for place, fields in rows:
        try:
            entry = _entry(fields)
            if entry.id in entries:
                raise InputError(_duplicate_message(entry, entries[entry.id], place_of[entry.id]))
        except InputError as error:
            raise InputError(f"{path}, {place}: {error}") from None
        entries[entry.id] = entry
        place_of[entry.id] = place
    return list(entries.values())


def _entry(row: dict[str, str]) -> ClassEntry:
    name = row.get("name", "")
    class_id = row.get("id") or name
    stated = row.get("wordnet", "")
    synset = imagenet.stated_sense(stated) or ""
    if stated and not synset and stated != class_id:  # a column 'synset' may hold the list's ids
        raise InputError(f"{stated!r} is not a WordNet id or sense, such as n01440764 or bat.n.01")
    parent = row.get("parent")
    if sense := imagenet.NAMED_SENSE.fullmatch(name or class_id):
        name, synset = sense["lemma"], synset or sense[0].lower()
    elif steps := _path_steps(name):
        name = steps.pop()
        parent = parent or (steps[-1] if steps else None)
    if imagenet.WORDNET_ID.fullmatch(name or class_id):
        synset = name or class_id
        if synset not in imagenet.lemmas():
            raise InputError(f"{synset} is not an ImageNet synset; give its name beside it")
        name = imagenet.lemmas()[synset]
    if not name:
        raise InputError(f"the class {class_id!r} has nothing in a column 'name'")
    split = row.get("split", "").lower()
    if split and split not in SPLITS:
        raise InputError(f"the split {split!r} is not seen, unseen or validation")
    if len(row.get("definition", "")) > MAX_DEFINITION_LENGTH:
        raise InputError(f"a definition holds at most {MAX_DEFINITION_LENGTH:,} characters")
    if synset == class_id and imagenet.WORDNET_ID.fullmatch(synset):
        synset = ""  # the id already says it
    return replace(
        class_from_name(class_id, f"{name},{row.get('synonyms', '')}", SPLITS.get(split)),
        definition=row.get("definition") or None,
        parent=parent or None,
        wordnet=synset or None,
    )


def _path_steps(name: str) -> list[str]:
    """The parts of a path such as "Garden > Tools" or "/Garden/Tools"."""
    steps = name.split("/") if name.startswith("/") else PATH_STEP.split(name)
    is_path = "<" not in name and not CODE.fullmatch(name)
    return [step.strip() for step in steps if step.strip()] if is_path else [name]


def _duplicate_message(entry: ClassEntry, first: ClassEntry, first_place: str) -> str:
    if entry.split and first.split and entry.split != first.split:
        return f"the class {entry.id!r} is both {first.split} ({first_place}) and {entry.split}"
    return (
        f"the class {entry.id!r} is already on {first_place}; "
        "remove one, or tell them apart in a column 'id'"
    )
