"""Labelled examples, from a folder for each class or from a corrected table of labels."""

from collections import Counter, defaultdict
from pathlib import Path

from pipeline.classes.class_list import ClassEntry
from pipeline.classes.labels import LabelMatcher
from pipeline.engine.stage import Reporter
from pipeline.errors import InputError
from pipeline.files.columns import Columns
from pipeline.files.delimited import FORMULA_MARKS, extra_cells_message, find_header, read_rows
from pipeline.labelling.photos import list_photos, shown_name
from zsl.errors import quote_first_few
from zsl.features.listing import ImageFile

MAX_EXAMPLES = 10_000
COLUMNS = Columns(
    {
        "image": ("image", "photo", "file", "file name", "path"),
        "name": ("name", "label", "class"),
        "id": ("id",),
        "rank": ("rank",),
        "present": ("present",),
    }
)
NO = ("no", "n", "false", "0")


def read_corrections(
    table: Path, photos: Path | None, classes: list[ClassEntry], reporter: Reporter
) -> dict[ImageFile, dict[str, bool]]:
    """Whether each photo of a table shows a class, by its id. Unlabelled rows are left out."""
    header = find_header(table, COLUMNS)
    at = COLUMNS.locate(header.cells) if header else {}
    if not header or "image" not in at or not at.keys() & {"name", "id"}:
        raise InputError(f"{table} should be a table with the columns 'image' and 'name'")
    known = (
        {shown_name(each.name): each for each in list_photos(photos, Counter())} if photos else {}
    )
    matcher = LabelMatcher(classes)
    shown: defaultdict[ImageFile, dict[str, bool]] = defaultdict(dict)
    renamed = []
    for line, cells in read_rows(table, header.separator, header.line):
        if problem := extra_cells_message(header, cells):
            raise InputError(f"{table}, line {line}: {problem}")
        row = {field: _unescaped(cells[n]) if n < len(cells) else "" for field, n in at.items()}
        label = row["name"] if "name" in row else row["id"]
        if (
            not label
            or row.get("present") == ""
            or ("present" not in row and row.get("rank", "") not in ("", "1", "1.0"))
        ):
            continue
        ids = matcher.ids_for(label)
        if row.get("id") in ids:
            ids = [row["id"]]
        elif row.get("id") and row.get("name"):
            renamed.append(row["image"])
        if len(ids) != 1:
            raise InputError(f"{table}, line {line}: {label!r} is not one listed class; add it")
        name = row["image"]
        photo = known.get(name) or ImageFile(name, "", table.parent / name)
        if not photo.path.is_file():
            raise InputError(f"{table}, line {line}: there is no photo {name!r}")
        shown[photo][ids[0]] = row.get("present", "yes").lower() not in NO
    if not shown:
        raise InputError(f"{table} labels no photo")
    if renamed:
        reporter.info(
            f"examples whose name and id differ, read by their name ({len(renamed):,}): "
            f"{quote_first_few(renamed)}"
        )
    return shown


def _unescaped(cell: str) -> str:
    """Take off the apostrophe that keeps a spreadsheet from running a cell."""
    is_escaped = cell.startswith("'") and cell[1:].startswith(FORMULA_MARKS)
    return cell[1:] if is_escaped else cell.strip()


def check_examples(count: int, source: Path) -> None:
    """Refuse more examples than are learned from quickly."""
    if count > MAX_EXAMPLES:
        raise InputError(f"{source} holds over {MAX_EXAMPLES:,} examples; keep fewer")
