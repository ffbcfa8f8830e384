"""The command `coverage`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import console_runner, echo_json, say
from pipeline.cli.parameters import ClassesArgument, JsonFlag, StoreFlag
from pipeline.report.coverage import coverage_notes, coverage_table
from pipeline.workflows.coverage import measure_coverage


def coverage(
    classes: ClassesArgument,
    *,
    pairs: Annotated[Path, Option(help="A folder from `tagvec pairs`.")],
    as_json: JsonFlag = False,
    lists: ClassListOptions,
    machine: StoreFlag,
) -> None:
    """List how many users of a corpus wrote each class's name, weakest class first."""
    found = measure_coverage(console_runner(machine, lists=lists), classes, pairs)
    if as_json:
        echo_json(found)
    else:
        echo(coverage_table(found))
    for note in coverage_notes(found):
        say(note)
