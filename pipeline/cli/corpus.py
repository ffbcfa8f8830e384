"""The commands that import, collect and count a corpus."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes.queries import MAX_QUERIES
from pipeline.classes.reading import ClassListOptions, read_classes
from pipeline.cli.console import ALL_NAMES, console_runner, echo_json, say
from pipeline.cli.parameters import ClassesArgument, JsonFlag, StoreAndThreads, StoreFlag
from pipeline.engine.options import MachineOptions, PresetOptions
from pipeline.errors import InputError
from pipeline.report.coverage import coverage_notes, coverage_table, measure_coverage
from pipeline.results import printable
from pipeline.sources.flickr.plan import CollectOptions
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.pairs import PairOptions
from pipeline.workflows.collecting import collect_corpus, plan_harvest
from pipeline.workflows.corpora import count_pairs, import_corpus, list_wiki_queries, open_counts

QUERIES_SHOWN = 10


def import_(
    files: Annotated[
        list[str], Argument(help="Paths, globs or URLs; see docs/how-to/import-a-corpus.md.")
    ],
    *,
    out: Annotated[Path, Option(help="The corpus folder to write.")],
    options: ImportOptions,
    preset: PresetOptions,
    classes: Annotated[
        Path | None, Option(help="Keep only records that mention a class of this list.")
    ] = None,
    lists: ClassListOptions,
    machine: StoreAndThreads,
) -> None:
    """Turn tables, YFCC100M, saved replies, captions, web archives or Wikipedia into a corpus."""
    options = options.with_preset(preset.is_thesis)
    import_corpus(console_runner(machine, lists=lists), files, options, classes, out=out)


def pairs(
    corpora: Annotated[list[Path], Argument(help="Folders from `tagvec import` or `collect`.")],
    *,
    out: Annotated[Path, Option(help="The pairs folder to write.")],
    options: PairOptions,
    machine: MachineOptions,
) -> None:
    """Count each word pair once per user."""
    count_pairs(console_runner(machine, ALL_NAMES), corpora, options, out)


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


def coverage(
    classes: ClassesArgument,
    *,
    pairs: Annotated[Path, Option(help="A folder from `tagvec pairs`.")],
    as_json: JsonFlag = False,
    lists: ClassListOptions,
    machine: StoreFlag,
) -> None:
    """List how many users of a corpus wrote each class's name, weakest class first."""
    runner = console_runner(machine, lists=lists)
    counts = open_counts(runner, pairs)
    found = measure_coverage(read_classes(classes, runner), counts)
    if as_json:
        echo_json(found)
    else:
        echo(coverage_table(found))
    for note in coverage_notes(found):
        say(note)
