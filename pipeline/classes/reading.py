"""Opening a class list wherever a command names one, and showing how it was understood."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field

from pipeline.classes import imagenet500
from pipeline.classes.class_list import ClassEntry, ClassList, class_from_name, parse_class_list
from pipeline.classes.formats.detection import AUTO, CHOICES
from pipeline.classes.formats.table import FLAG, HEADINGS
from pipeline.classes.wordnet import WordNet, find_wordnet, open_wordnet
from pipeline.engine.options import Flag, Options, choice
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Reporter
from pipeline.errors import InputError
from pipeline.files.delimited import HEADER_WITHIN_LINES
from pipeline.store.artifact import Given, InMemory
from pipeline.store.local import Store
from zsl.datasets import xlsa17

ClassFormat = Annotated[str, choice(CHOICES, "class format")]
WORDNET_COMPLETE = "complete"  # written once the whole archive is unpacked

CLASSES_SHOWN = 3
MAX_SHOWN_LENGTH = 60
UNLIKELY_NAMES = {
    "file names": re.compile(r"\.(jpe?g|png|bmp|tiff?|webp|avi|mp4)\b", re.IGNORECASE),
    "placeholders": re.compile(r"^(label|class)[_ ]?\d+$", re.IGNORECASE),
    "ids": re.compile(r"^/[a-z]/\w+$"),
    "code": re.compile(r"[{}=]|^<.*>$"),
    "rows of numbers": re.compile(r"^[\d.]+$|\d[\s,]+\d+[\s,]+\d"),
}


class ClassListOptions(Options):
    """How to read class lists."""

    class_format: Annotated[ClassFormat, Flag(("--class-format",), metavar="NAME")] = Field(
        default=AUTO, description=f"How to read class lists: {', '.join(CHOICES)}."
    )
    class_key: Annotated[str | None, Flag(("--class-key",), metavar="NAME")] = Field(
        default=None, description="Which list, sheet or column of a file holds the classes' names."
    )


def read_classes(path: Given, runner: Runner) -> list[ClassEntry]:
    """Read classes in the run's format, and report how they were understood."""
    class_list = open_class_list(path, runner.store, runner.class_format, runner.class_key)
    show_class_list(class_list, path, runner.reporter)
    return class_list.classes


def open_class_list(path: Given, store: Store, class_format: str, key: str | None) -> ClassList:
    """Read a class list, a benchmark's folder, or `imagenet-500`, downloaded if need be."""
    if isinstance(path, InMemory):
        return path.value
    if path.name == imagenet500.NAME and not path.exists():
        from pipeline.files.downloads.catalogue import CATALOGUE
        from pipeline.files.downloads.fetching import fetch_missing

        path = store.local_state(imagenet500.NAME)
        fetch_missing(CATALOGUE[imagenet500.NAME], path)
    if not path.is_dir():
        return parse_class_list(store.input_file(path).path, class_format, key)
    if (path / imagenet500.UNSEEN).is_file():
        return ClassList(imagenet500.read_protocol(path), imagenet500.NAME)
    if (path / xlsa17.SPLITS).is_file():
        names = xlsa17.load_attributes(path).ids
        return ClassList([class_from_name(name, name) for name in names], "xlsa17")
    raise InputError(
        f"{path} is a folder, and holds neither ImageNet-500's {imagenet500.UNSEEN} nor "
        f"xlsa17's {xlsa17.SPLITS}; name a class list"
    )


def fetch_wordnet(folder: Path | None, runner: Runner, purpose: str) -> WordNet:
    """The user's WordNet, or else a copy that is downloaded into the store."""
    if not find_wordnet(folder):
        from pipeline.files.downloads.catalogue import CATALOGUE
        from pipeline.files.downloads.fetching import fetch, remote_files

        folder = runner.store.local_state("wordnet")
        item = CATALOGUE["wordnet"]
        try:
            if not (folder / WORDNET_COMPLETE).exists():
                fetch(remote_files(item, crawl="", count=0)[0], item, folder, runner.reporter)
                (folder / WORDNET_COMPLETE).touch()
        except InputError as error:
            raise InputError(
                f"WordNet 3.0 is needed {purpose}, and could not be downloaded: {error}; "
                "install Debian's wordnet-base, or name its folder with `wordnet`"
            ) from None
    return open_wordnet(folder, purpose)


def show_class_list(class_list: ClassList, path: Given, reporter: Reporter) -> None:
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
