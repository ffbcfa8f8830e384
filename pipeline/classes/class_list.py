"""Class lists: from the rows of any format to checked classes."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.classes.camel_case import is_camel_case, joined_names, split_camel_case
from pipeline.classes.formats.detection import Guess, guess_format
from pipeline.classes.formats.registry import (
    AS_WRITTEN,
    AUTO,
    CAMEL_CASE,
    FORMATS,
    KEY_READERS,
    LINE_READERS,
)
from pipeline.classes.formats.rows import FLAG, KEY_FLAG, Row
from pipeline.classes.formats.table import CODE
from pipeline.classes.places import keep_places
from pipeline.errors import InputError
from pipeline.files.workbooks import is_workbook, read_sheets, sheet_as_tsv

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
FOLDER_NUMBER = re.compile(r"^\d{3}\.(?=\D)")  # as in CUB's 009.Brewer_Blackbird
PATH_STEP = re.compile(r"\s*(?:-?>+|[›»→])\s*(?![\s\d=])")  # but not in "age > 60"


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


def read_class_list(path: Path, class_format: str = AUTO) -> list[ClassEntry]:
    """Return the classes of a file."""
    return parse_class_list(path, class_format).classes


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
    return replace(entry, synonyms=tuple(split_camel_case(name) for name in entry.synonyms))


def require_splits(classes: list[ClassEntry], path: Path) -> None:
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
    parts = [FOLDER_NUMBER.sub("", " ".join(text.split())) for text in SYNONYM.findall(name)]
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
    return replace(
        class_from_name(class_id, f"{name},{row.get('synonyms', '')}", SPLITS.get(split)),
        definition=row.get("definition") or None,
        parent=parent or None,
        wordnet=synset if synset and not _is_own_id(synset, class_id) else None,
    )


def _is_own_id(synset: str, class_id: str) -> bool:
    return synset == class_id and bool(imagenet.WORDNET_ID.fullmatch(synset))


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
