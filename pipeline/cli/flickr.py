"""The commands `collect` and `wiki-queries`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes.queries import MAX_QUERIES
from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import ALL_NAMES, console_runner
from pipeline.cli.parameters import (
    StoreAndThreads,
    StoreFlag,
)
from pipeline.errors import InputError
from pipeline.report.terminal import printable
from pipeline.sources.flickr.options import CollectOptions
from pipeline.workflows.collecting import collect_corpus, plan_harvest
from pipeline.workflows.corpora import list_wiki_queries
from pipeline.workflows.coverage import open_counts

QUERIES_SHOWN = 10


def collect(
    classes: Annotated[Path, Argument(help="A class list, or a table with a column 'query'.")],
    *,
    out: Annotated[Path | None, Option(help="The corpus folder to write.")] = None,
    options: CollectOptions,
    pairs: Annotated[
        Path | None,
        Option(help="A folder from `tagvec pairs`; classes with the fewest users in it go first."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print the calls and the time needed; needs no key.")
    ] = False,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Show every call.")] = False,
    lists: ClassListOptions,
    machine: StoreFlag,
) -> None:
    """Search Flickr for each synonym of each class. Reads FLICKR_API_KEY and FLICKR_API_SECRET."""
    runner = console_runner(machine, verbose=verbose, lists=lists)
    counts = open_counts(runner, pairs) if pairs else None
    if dry_run:
        plan = plan_harvest(runner, classes, options, counts)
        echo(plan)
        if counts and plan.queries:
            echo(printable(f"first: {'; '.join(plan.queries[:QUERIES_SHOWN])}"))
        return
    if out is None:
        raise InputError("name the corpus folder with --out, or ask for a --dry-run")
    collected = collect_corpus(runner, classes, options, out=out, pairs=counts)
    if collected.shortfall:
        raise collected.shortfall


def wiki_queries(
    dumps: Annotated[list[str], Argument(help="A dump's files: paths, globs or URLs.")],
    *,
    out: Annotated[Path, Option(help="The CSV file to write.")],
    top: Annotated[int, Option(min=1, max=MAX_QUERIES, help="How many titles.")] = 120_000,
    machine: StoreAndThreads,
) -> None:
    """List a Wikipedia dump's most linked titles, as queries for `collect`."""
    list_wiki_queries(console_runner(machine, ALL_NAMES), dumps, top, out)
