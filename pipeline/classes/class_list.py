"""Class lists: one name or WordNet id per line, or a table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import Header, extra_cells_message, find_header, read_rows

MAX_CLASSES = 200_000
MAX_DEFINITION_LENGTH = 5000
COLUMNS = Columns(
    {
        "id": ("id", "class id", "wnid", "synset"),
        "name": ("name", "class name", "class", "names", "label", "category"),
        "synonyms": ("synonyms", "synonym"),
        "split": ("split",),
        "definition": ("definition", "description", "gloss"),
        "parent": ("parent", "parents", "hypernym", "superclass"),
        "wordnet": ("wordnet", "wordnet id", "wnid", "synset"),
    }
)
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
ID_THEN_NAME = re.compile(rf"({imagenet.WORDNET_ID.pattern})(?:[\s,;:]+(.*))?", re.IGNORECASE)
LINE_NUMBER = re.compile(r"^\d+\s+(?=\d{3}\.\D)")  # as in CUB's classes.txt
HAS_COLUMNS = re.compile(r"^\d+[,;]\s*[^\d\s]|[,;|]\s*(un)?seen$", re.IGNORECASE)
JSON_START = re.compile(r'[\[{]\s*(["{]|$)')


@dataclass(frozen=True)
class ClassEntry:
    """One class of a list. Its first synonym is its name."""

    id: str
    synonyms: tuple[str, ...]
    split: str | None = None
    definition: str | None = None
    parent: str | None = None  # a name, a WordNet id, or the id of a class in the same list
    wordnet: str | None = None

    @property
    def synset(self) -> str | None:
        """The class's WordNet id, if it has one."""
        return self.wordnet or (self.id if imagenet.WORDNET_ID.fullmatch(self.id) else None)

    @property
    def label(self) -> str:
        """How messages name the class: by its id, with its name if the id does not show it."""
        name = self.synonyms[0]
        if self.id.replace("_", " ").startswith(name.replace("_", " ")):
            return self.id
        return f"{name} [{self.id}]"


def read_class_list(path: Path) -> list[ClassEntry]:
    """Read a table with a header, or else a plain list with one class per line."""
    header = find_header(path, COLUMNS)
    is_table = header and COLUMNS.locate(header.cells)
    rows = _table_rows(path, header) if header and is_table else _plain_rows(path)
    entries: dict[str, ClassEntry] = {}
    line_of: dict[str, int] = {}
    for line, row in rows:
        try:
            entry = _entry(row)
            if entry.id in entries:
                raise InputError(_duplicate_message(entry, entries[entry.id], line_of[entry.id]))
            if len(entries) == MAX_CLASSES:
                raise InputError(f"a class list holds at most {MAX_CLASSES:,} classes")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        entries[entry.id] = entry
        line_of[entry.id] = line
    if not entries:
        raise InputError(f"{path} lists no classes")
    return list(entries.values())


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
    parts = [FOLDER_NUMBER.sub("", text.strip()) for text in SYNONYM.findall(name)]
    synonyms = tuple(dict.fromkeys(part for part in parts if part))
    return ClassEntry(class_id, synonyms or (name,), split)


def _table_rows(path: Path, header: Header) -> Iterator[tuple[int, dict[str, str]]]:
    positions = COLUMNS.locate(header.cells)
    COLUMNS.check(header.cells, ["name", "id"], path)
    for line, cells in read_rows(path, header.separator, header.line):
        problem = extra_cells_message(header, cells)
        if problem:
            raise InputError(f"{path}, line {line}: {problem}")
        is_comment = cells[0].startswith("# ")
        repeats_header = cells[: len(header.cells)] == header.cells
        if not is_comment and not repeats_header:
            yield line, {field: cells[at] for field, at in positions.items() if at < len(cells)}


def _plain_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    for line, cells in read_rows(path, "\t"):
        text = "\t".join(cells).strip(",; \t")
        if not text or text.startswith("#"):
            continue
        if JSON_START.match(text):
            raise InputError(f"{path} is JSON; a class list has one name per line, or is a table")
        row = {"name": LINE_NUMBER.sub("", text)}
        match = ID_THEN_NAME.fullmatch(text)
        if match:
            row = {"id": match[1].lower(), "name": match[2] or ""}
        if "\t" in row["name"] or HAS_COLUMNS.search(text):
            raise InputError(f"{path}, line {line}: a table needs a header with a column 'name'")
        yield line, row


def _entry(row: dict[str, str]) -> ClassEntry:
    name = row.get("name", "")
    class_id = row.get("id") or name
    synset = row.get("wordnet", "").lower()
    if synset and not imagenet.WORDNET_ID.fullmatch(synset):
        if row["wordnet"] != class_id:
            raise InputError(f"{synset!r} is not a WordNet id, such as n01440764")
        synset = ""  # a column such as 'synset' holds the list's own ids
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
        parent=row.get("parent") or None,
        wordnet=synset if synset not in ("", class_id) else None,
    )


def _duplicate_message(entry: ClassEntry, first: ClassEntry, first_line: int) -> str:
    if entry.split and first.split and entry.split != first.split:
        return f"the class {entry.id!r} is both {first.split} (line {first_line}) and {entry.split}"
    return (
        f"the class {entry.id!r} is already on line {first_line}; "
        "remove one, or tell them apart in a column 'id'"
    )
