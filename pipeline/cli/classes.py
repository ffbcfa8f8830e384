"""The commands `resolve` and `imagenet-split`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes.imagenet_splits import SPLITS
from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import console_runner
from pipeline.cli.parameters import (
    ClassesArgument,
    CsvOutFlag,
    StoreFlag,
    WordNetFlag,
)
from pipeline.workflows.class_lists import list_imagenet_split, resolve_names


def resolve(
    classes: ClassesArgument,
    *,
    out: CsvOutFlag = None,
    wordnet: WordNetFlag = None,
    lists: ClassListOptions,
    machine: StoreFlag,
) -> None:
    """Find each class's WordNet synset, and show the other senses of ambiguous names."""
    table = resolve_names(console_runner(machine, lists=lists), classes, wordnet, out)
    if not out:
        echo(table, nl=False)


def imagenet_split(
    split: Annotated[str, Argument(help=f"{', '.join(SPLITS)}.")],
    *,
    out: CsvOutFlag = None,
    counts: Annotated[
        Path | None, Option(help="Your ImageNet folder, or a table with 'id' and 'count'.")
    ] = None,
    wordnet: WordNetFlag = None,
    machine: StoreFlag,
) -> None:
    """Write the class list of one of Xian et al.'s ImageNet splits."""
    table = list_imagenet_split(console_runner(machine), split, counts, wordnet, out)
    if not out:
        echo(table, nl=False)
