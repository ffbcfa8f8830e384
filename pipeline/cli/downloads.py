"""The command `download`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.cli.console import ConsoleReporter
from pipeline.cli.parameters import (
    StoreFlag,
)
from pipeline.files.downloads.catalogue import CATALOGUE
from pipeline.report.terminal import printable
from pipeline.report.text import format_table
from pipeline.workflows.downloading import Download, DownloadOptions


def download(
    name: Annotated[str | None, Argument(help="Leave it out to list the catalogue.")] = None,
    *,
    out: Annotated[Path, Option(help="The folder to put the files in.")] = Path(),
    options: DownloadOptions,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the size.")] = False,
    machine: StoreFlag,
) -> None:
    """Fetch a public corpus, pretrained vectors or class lists."""
    if name is None:
        echo(format_table([[key, item.description] for key, item in CATALOGUE.items()]))
    elif dry_run:
        echo(Download(name, options))
    else:
        for path in Download(name, options).fetch(out, ConsoleReporter()):
            echo(printable(str(path)))
