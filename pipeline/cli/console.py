"""Progress and warnings, on stderr."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from pipeline.engine.reporter import Progress, Reporter
from pipeline.store.artifact import Artifact
from pipeline.store.manifest import MANIFEST, Notice

SECONDS_BETWEEN_LOG_LINES = 30
NAMES_SHOWN = 5


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(text: str, colour: str | None = None) -> None:
    typer.secho(printable(text), err=True, fg=colour)


class ConsoleReporter(Reporter):
    """Each notice appears once, with at most `names_shown` of its names."""

    def __init__(self, names_shown: int | None = None, verbose: bool = False) -> None:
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
        say(f"{state:>8}  {label}" + f": {facts}" * bool(facts))
        if manifest.dropped:
            reasons = (f"{count:,} {reason}" for reason, count in manifest.dropped.items())
            self._show(Notice(message=f"dropped: {', '.join(reasons)}"), artifact)
        for notice in manifest.notices:
            self._show(notice, artifact)

    def tell(self, text: str) -> None:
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
        if names := notice.names:
            shown = names[: self.names_shown]
            text += f" ({len(names):,}): {'; '.join(shown)}"
            if len(shown) < len(names):
                text += f"; the rest are in {artifact.home / MANIFEST}"
        say(f"{'':10}{text}", "yellow")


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
        # Never quite complete, since a merge may follow.
        yield lambda share, remaining="": bar.update(
            task, total=1.0001, completed=share, remaining=remaining
        )


@contextmanager
def _log_lines(label: str) -> Iterator[Progress]:
    last = time.monotonic()

    def progress(share: float, remaining: str = "") -> None:
        nonlocal last
        if time.monotonic() - last > SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            say(f"{share:8.0%}  {label}" + f": {remaining}" * bool(remaining))

    yield progress
