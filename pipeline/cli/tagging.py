"""The command `tag`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.cli.console import console_runner
from pipeline.cli.parameters import JsonFlag, StoreAndThreads
from pipeline.labelling.options import TagOptions
from pipeline.report.labels import LABEL_FORMATS, label_format
from pipeline.workflows.tagging import tag_photos


def tag(
    photos: Annotated[Path | None, Argument(help="A folder of photos, or one photo.")] = None,
    *,
    source: Annotated[
        str, Option("--from", help="A pairs folder, or a release that was published with keywords.")
    ],
    given: Annotated[
        list[str] | None, Option(help="Tags that are known already, as in tiger,zoo.")
    ] = None,
    format: Annotated[
        str | None,
        Option(help=f"{', '.join(LABEL_FORMATS)} [default: by --out's suffix, or table]."),
    ] = None,
    as_json: JsonFlag = False,
    out: Annotated[Path | None, Option(help="The file to write [default: stdout].")] = None,
    options: TagOptions,
    machine: StoreAndThreads,
) -> None:
    """Suggest keywords for photos, or for some tags, in the words of your own corpus."""
    format = label_format(format, as_json, out)
    runner = console_runner(machine)
    tags = tag_photos(runner, photos, source, given or [], options, format=format, out=out)
    if not out:
        echo(tags.text, nl=False)
