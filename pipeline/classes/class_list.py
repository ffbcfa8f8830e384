"""Class lists: one name or WordNet id per line, or a table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.classes import imagenet
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import Header, find_header, overflow, read_rows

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
    id: str
    synonyms: tuple[str, ...]
    split: str | None = None
    definition: str | None = None
    parent: str | None = None  # a name, a WordNet id, or the id of a class in the same list
    wordnet: str | None = None

    @property
    def synset(self) -> str | None:
        return self.wordnet or (self.id if imagenet.WORDNET_ID.fullmatch(self.id) else None)

    @property
    def label(self) -> str:
        """How messages name the class."""
        name = self.synonyms[0]
        return (
            self.id
            if self.id.replace("_", " ").startswith(name.replace("_", " "))
            else f"{name} [{self.id}]"
        )


def read_class_list(path: Path) -> list[ClassEntry]:
    header = find_header(path, COLUMNS)
    is_table = header and COLUMNS.locate(header.cells)
    rows = _table_rows(path, header) if header and is_table else _plain_rows(path)
    found: dict[str, tuple[int, ClassEntry]] = {}
    for line, row in rows:
        try:
            entry = _entry(row)
            if entry.id in found:
                raise InputError(_repetition(entry, *found[entry.id]))
            if len(found) == MAX_CLASSES:
                raise InputError(f"a class list holds at most {MAX_CLASSES:,} classes")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        found[entry.id] = line, entry
    if not found:
        raise InputError(f"{path} lists no classes")
    return [entry for _, entry in found.values()]


def require_splits(classes: list[ClassEntry], path: Path) -> None:
    if not any(entry.split for entry in classes):
        raise InputError(f"{path} has no column 'split' that marks classes as seen or unseen")
    if unmarked := [entry.label for entry in classes if not entry.split]:
        raise InputError(f"{path}: the class {unmarked[0]!r} is marked neither seen nor unseen")
    for split in ("seen", "unseen"):
        if not any(entry.split == split for entry in classes):
            raise InputError(f"{path} marks no class as {split}")


def named(class_id: str, name: str, split: str | None = None) -> ClassEntry:
    synonyms = (FOLDER_NUMBER.sub("", text.strip()) for text in SYNONYM.findall(name))
    return ClassEntry(class_id, tuple(dict.fromkeys(filter(None, synonyms))) or (name,), split)


def _table_rows(path: Path, header: Header) -> Iterator[tuple[int, dict[str, str]]]:
    positions = COLUMNS.locate(header.cells)
    COLUMNS.check(header.cells, ["name", "id"], path)
    for line, cells in read_rows(path, header.separator, header.line):
        if problem := overflow(header, cells):
            raise InputError(f"{path}, line {line}: {problem}")
        if not cells[0].startswith("# ") and cells[: len(header.cells)] != header.cells:
            yield line, {field: cells[at] for field, at in positions.items() if at < len(cells)}


def _plain_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    for line, cells in read_rows(path, "\t"):
        text = "\t".join(cells).strip(",; \t")
        if not text or text.startswith("#"):
            continue
        if JSON_START.match(text):
            raise InputError(f"{path} is JSON; a class list has one name per line, or is a table")
        row = {"name": LINE_NUMBER.sub("", text)}
        if match := ID_THEN_NAME.fullmatch(text):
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
        synset = ""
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
        named(class_id, f"{name},{row.get('synonyms', '')}", SPLITS.get(split)),
        definition=row.get("definition") or None,
        parent=row.get("parent") or None,
        wordnet=synset if synset not in ("", class_id) else None,
    )


def _repetition(entry: ClassEntry, first_line: int, first: ClassEntry) -> str:
    if entry.split and first.split and entry.split != first.split:
        return f"the class {entry.id!r} is both {first.split} (line {first_line}) and {entry.split}"
    return (
        f"the class {entry.id!r} is already on line {first_line}; "
        "remove one, or tell them apart in a column 'id'"
    )
