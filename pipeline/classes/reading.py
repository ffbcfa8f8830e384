"""Wherever a class list is asked for, a benchmark's folder or name will also do."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from pipeline.classes import imagenet500
from pipeline.classes.class_list import ClassEntry, ClassList, class_from_name, parse_class_list
from pipeline.classes.formats.registry import AUTO, CHOICES
from pipeline.classes.summary import show_class_list
from pipeline.engine.options import Flag, Options, choice
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.store.local import Store
from zsl.datasets import xlsa17

ClassFormat = Annotated[str, choice(CHOICES, "class format")]


class ClassListOptions(Options):
    """How to read class lists."""

    class_format: Annotated[ClassFormat, Flag(("--class-format",), metavar="NAME")] = Field(
        default=AUTO, description=f"How to read class lists: {', '.join(CHOICES)}."
    )
    class_key: Annotated[str | None, Flag(("--class-key",), metavar="NAME")] = Field(
        default=None, description="Which list, sheet or column of a file holds the classes' names."
    )


def read_classes(path: Path, runner: Runner) -> list[ClassEntry]:
    """Read classes in the run's format, and report how they were understood."""
    class_list = open_class_list(path, runner.store, runner.class_format, runner.class_key)
    show_class_list(class_list, path, runner.reporter)
    return class_list.classes


def open_class_list(path: Path, store: Store, class_format: str, key: str | None) -> ClassList:
    """Read a class list, a benchmark's folder, or `imagenet-500`, downloaded if need be."""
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
