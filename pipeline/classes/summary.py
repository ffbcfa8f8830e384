"""Showing how a class list was understood, so that a misread does not go unnoticed."""

import re
from pathlib import Path

from pipeline.classes.class_list import ClassEntry, ClassList
from pipeline.classes.formats.rows import FLAG
from pipeline.classes.formats.table import HEADINGS
from pipeline.engine.reporter import Reporter
from pipeline.files.delimited import HEADER_WITHIN_LINES

CLASSES_SHOWN = 3
MAX_SHOWN_LENGTH = 60
UNLIKELY_NAMES = {
    "file names": re.compile(r"\.(jpe?g|png|bmp|tiff?|webp|avi|mp4)\b", re.IGNORECASE),
    "placeholders": re.compile(r"^(label|class)[_ ]?\d+$", re.IGNORECASE),
    "ids": re.compile(r"^/[a-z]/\w+$"),
    "code": re.compile(r"[{}=]"),
    "rows of numbers": re.compile(r"^[\d.]+$|\d[\s,]+\d+[\s,]+\d"),
}


def show_class_list(class_list: ClassList, path: Path, reporter: Reporter) -> None:
    """Report the format, the count and the first classes, and warn of what is implausible."""
    classes = class_list.classes
    shown = [_described(entry) for entry in classes[:CLASSES_SHOWN]]
    if len(classes) > CLASSES_SHOWN:
        shown.append("...")
    count = "1 class" if len(classes) == 1 else f"{len(classes):,} classes"
    reporter.info(f"{path.name}: {count}, read as {class_list.format}: {'; '.join(shown)}")
    for doubt in class_list.doubts:
        reporter.warn(f"{path.name} is {doubt} (in a config, set class_format)")
    for warning in class_list.warnings:
        reporter.warn(f"{path.name} {warning}")
    for entry in classes[:HEADER_WITHIN_LINES]:
        if entry.id.casefold() in HEADINGS:
            reporter.warn(
                f"{path.name} has a class called {entry.id!r}; if that is its header, "
                "delete the lines above it, which were read as classes too"
            )
    if len(classes) == 1:
        reporter.warn(f"{path.name} holds a single class; each class takes a line of its own")
    for kind, pattern in UNLIKELY_NAMES.items():
        matching = sum(bool(pattern.search(entry.synonyms[0])) for entry in classes)
        if 2 * matching > len(classes):
            reporter.warn(f"most names in {path.name} look like {kind}; check the file and {FLAG}")


def _described(entry: ClassEntry) -> str:
    names = ", ".join(entry.synonyms)[:MAX_SHOWN_LENGTH]
    class_id = entry.id[:MAX_SHOWN_LENGTH]
    return names if names == class_id else f"{names} [{class_id}]"
