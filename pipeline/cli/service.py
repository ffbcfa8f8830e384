"""The commands `serve` and `status`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.cli.console import console_runner, echo_json
from pipeline.cli.parameters import JsonFlag, StoreAndThreads, StoreFlag, WordNetFlag
from pipeline.errors import InputError
from pipeline.results import JSON_VERSION, format_table, printable
from pipeline.service.progress import job_statuses
from pipeline.store import open_store
from pipeline.workflows.config import load_config


def serve(
    target: Annotated[
        str | None, Argument(help="TARGET or TARGET/NAME. Without it, photos still get labels.")
    ] = None,
    *,
    host: Annotated[
        str, Option(help="Any address but loopback needs $TAGVEC_SERVER_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="With 0, any free port.")] = 8000,
    poll: Annotated[float, Option(min=0.05, help="Seconds between looks at the target.")] = 2,
    wordnet: WordNetFlag = None,
    machine: StoreAndThreads,
) -> None:
    """Serve prototypes, neighbours, labels and keywords over HTTP, with a page for the browser."""
    from pipeline.server import app

    app.serve(console_runner(machine), target, host, port, poll, wordnet)


def status(
    config: Annotated[Path | None, Argument(help="The service's config, for its store.")] = None,
    *,
    last: Annotated[int, Option(min=1, help="How many runs to show.")] = 20,
    as_json: JsonFlag = False,
    machine: StoreFlag,
) -> None:
    """Show how far the service's runs have come, with their times and their calls to Flickr."""
    store = open_store(machine.store or (load_config(config).store if config else None))
    if not store.names(""):
        raise InputError(f"there is no store at {store.locate('')}; name yours with `store`")
    jobs = job_statuses(store)[:last]
    if as_json:
        echo_json({"format_version": JSON_VERSION, "runs": [job.model_dump() for job in jobs]})
        return
    rows = [["started", "run", "list", "state", "step", "minutes", "Flickr calls", "result"]]
    for job in jobs:
        cells = [job.started, job.run, job.name, job.state, job.step, f"{job.seconds / 60:.1f}"]
        rows.append([printable(cell) for cell in (*cells, f"{job.flickr_calls:,}", job.result)])
    echo(format_table(rows))
