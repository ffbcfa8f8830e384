"""The command `diff`."""

from typing import Annotated

from typer import Argument, echo

from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import console_runner, echo_json, say
from pipeline.cli.parameters import FeaturesFlag, JsonFlag, StoreFlag, WordNetFlag
from pipeline.report.text import diff_text
from pipeline.workflows.diff import DiffOptions, compare


def diff(
    a: Annotated[str, Argument(help="The earlier release, vectors folder, file or hf:ENCODER.")],
    b: Annotated[str, Argument(help="The later one.")],
    *,
    options: DiffOptions,
    features: FeaturesFlag = None,
    wordnet: WordNetFlag = None,
    as_json: JsonFlag = False,
    lists: ClassListOptions,
    machine: StoreFlag,
) -> None:
    """Compare two releases or sets of vectors: their words, what moved most, and their scores."""
    found = compare(console_runner(machine, lists=lists), a, b, options, features or [], wordnet)
    if as_json:
        echo_json(found)
    else:
        echo(diff_text(found))
    for note in found["notes"]:
        say(note)
