"""What commands show: results on stdout, and progress and warnings on stderr."""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from pipeline.engine.options import MachineOptions
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Progress, Reporter
from pipeline.results import printable
from pipeline.store import open_store
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import MANIFEST, Notice

if TYPE_CHECKING:
    from pipeline.classes.reading import ClassListOptions

SECONDS_BETWEEN_LOG_LINES = 30
NAMES_SHOWN = 5
ALL_NAMES = None
# Quoted text is the user's own, such as a class's name, and is matched only to be kept.
QUOTED_OR_OPTION = re.compile(r"(?<!\w)'[^']*'|`(?P<option>[a-z_\d]+)(?P<off>=False)?`")
FLAG_OF_OPTION = {"columns": "column"}


def say(text: str, colour: str | None = None) -> None:
    """Write a line to stderr, with flags in the place of the options that it names."""
    typer.secho(printable(QUOTED_OR_OPTION.sub(_as_flag, text)), err=True, fg=colour)


def _as_flag(match: re.Match[str]) -> str:
    if not match["option"]:
        return match[0]
    flag = FLAG_OF_OPTION.get(match["option"], match["option"].replace("_", "-"))
    return f"--no-{flag}" if match["off"] else f"--{flag}"


def echo_json(content: object) -> None:
    """Print a result as JSON."""
    typer.echo(json.dumps(content, indent=1))


def console_runner(
    machine: MachineOptions,
    names_shown: int | None = NAMES_SHOWN,
    verbose: bool = False,
    lists: "ClassListOptions | None" = None,
) -> Runner:
    """A runner that shows its progress on stderr."""
    reporter = ConsoleReporter(names_shown, verbose)
    runner = Runner(open_store(machine.store), machine.resources(), reporter)
    if lists:
        runner.class_format = lists.class_format
        runner.class_key = lists.class_key
    return runner


class ConsoleReporter(Reporter):
    """Each notice appears once, with at most `names_shown` of its names."""

    def __init__(self, names_shown: int | None = NAMES_SHOWN, verbose: bool = False) -> None:
        self.names_shown = names_shown
        self.verbose = verbose
        self._said: set[Notice] = set()

    @contextmanager
    def running(self, label: str) -> Iterator[Progress]:
        with _bar(label) if sys.stderr.isatty() else _log_lines(label) as progress:
            yield progress

    def finished(self, label: str, artifact: Artifact, reused: bool) -> None:
        manifest = artifact.manifest
        numbers = {
            key: value for key, value in manifest.facts.items() if type(value) in (int, float)
        }
        facts = ", ".join(f"{key} {value:,}" for key, value in numbers.items())
        state = "reused" if reused else f"{manifest.seconds:.1f} s"
        say(f"{state:>8}  {_with_detail(label, facts)}")
        if manifest.dropped:
            reasons = (f"{count:,} {reason}" for reason, count in manifest.dropped.items())
            self._show(Notice(message=f"dropped: {', '.join(reasons)}"), artifact)
        for notice in manifest.notices:
            self._show(notice, artifact)

    def info(self, text: str) -> None:
        say(text)

    def warn(self, text: str) -> None:
        say(text, "yellow")

    def detail(self, text: str) -> None:
        if self.verbose:
            say(text)

    def _show(self, notice: Notice, artifact: Artifact) -> None:
        if notice in self._said:
            return
        self._said.add(notice)
        text = notice.message
        names = notice.names
        if names:
            shown = names[: self.names_shown]
            text += f" ({len(names):,}): {'; '.join(shown)}"
            if len(shown) < len(names):
                text += f"; the rest are in {artifact.home / MANIFEST}"
        say(f"{'':10}{text}", "yellow")


def _with_detail(label: str, detail: str) -> str:
    return f"{label}: {detail}" if detail else label


@contextmanager
def _bar(label: str) -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console
    from rich.text import Text

    class Remaining(rich.TimeRemainingColumn):
        def render(self, task: rich.Task) -> Text:
            return Text(task.fields["remaining"]) or super().render(task)

    columns = (
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        Remaining(),
    )
    with rich.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(printable(label), total=None, remaining="")

        def progress(share: float, remaining: str = "") -> None:
            # Never quite complete, since a merge may follow.
            bar.update(task, total=1.0001, completed=share, remaining=remaining)

        yield progress


@contextmanager
def _log_lines(label: str) -> Iterator[Progress]:
    last = time.monotonic()

    def progress(share: float, remaining: str = "") -> None:
        nonlocal last
        if time.monotonic() - last > SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            say(f"{share:8.0%}  {_with_detail(label, remaining)}")

    yield progress
