"""`collect`, `wiki-queries` and `forget`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.classes.queries import MAX_QUERIES
from pipeline.cli.console import NAMES_SHOWN, ConsoleReporter, printable, say
from pipeline.cli.flags import StoreFlag, ThreadsFlag, copy_corpus, make_runner
from pipeline.errors import InputError
from pipeline.files.locations import source_files
from pipeline.sources.flickr.options import CollectOptions
from pipeline.stages.wiki_queries import QUERIES, WikiQueriesStage
from pipeline.store import open_store
from pipeline.store.copies import check_destination, copy_file, protect_inputs
from pipeline.workflows import forgetting
from pipeline.workflows.corpora import collect_corpus, plan_harvest

DEFAULTS = CollectOptions()


def collect(
    classes: Annotated[Path, Argument(help="A class list, or a table with a column 'query'.")],
    out: Annotated[Path | None, Option(help="The corpus folder to write.")] = None,
    limit: Annotated[int, Option(help="Photos per query.")] = DEFAULTS.limit,
    calls_per_hour: Annotated[
        int, Option(help="Flickr allows 3,600 per key.")
    ] = DEFAULTS.calls_per_hour,
    max_calls: Annotated[int | None, Option(help="Stop after this many calls.")] = None,
    max_age: Annotated[
        float, Option(help="Refresh queries stored more than this many days ago.")
    ] = DEFAULTS.max_age,
    timeout: Annotated[float, Option(help="Seconds to wait for a reply.")] = DEFAULTS.timeout,
    endpoint: Annotated[str, Option(help="The API's address.")] = DEFAULTS.endpoint,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print the calls and the time needed; needs no key.")
    ] = False,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Show every call.")] = False,
    store: StoreFlag = None,
) -> None:
    """Search Flickr for each synonym of each class. Reads FLICKR_API_KEY and FLICKR_API_SECRET."""
    options = CollectOptions.among(locals())
    runner = make_runner(store)
    if dry_run:
        echo(plan_harvest(runner.store, classes, options))
        return
    if out is None:
        raise InputError("name the corpus folder with --out, or ask for a --dry-run")
    check_destination(out, "corpus")
    runner.reporter = ConsoleReporter(NAMES_SHOWN, verbose)
    collected = collect_corpus(runner, classes, options)
    if collected.corpus:
        copy_corpus(runner.store, collected.corpus, out)
    else:
        say(f"no query is finished, so {out} was not written", "yellow")
    if collected.shortfall:
        raise collected.shortfall


def wiki_queries(
    dumps: Annotated[list[str], Argument(help="A dump's files: paths, globs or URLs.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    top: Annotated[int, Option(min=1, max=MAX_QUERIES, help="How many titles.")] = 120_000,
    threads: ThreadsFlag = None,
    store: StoreFlag = None,
) -> None:
    """List a Wikipedia dump's most linked titles, as queries for `collect`."""
    protect_inputs(out, *dumps)
    runner = make_runner(store, threads)
    stage = WikiQueriesStage(source_files(dumps, runner.store), top)
    copy_file(runner.run(stage, "").path / QUERIES, out)


def forget(
    owner: Annotated[str, Argument(help="As the source spells it, such as 12345678@N00.")],
    corpora: Annotated[
        list[Path] | None, Argument(help="Corpus folders that were moved or copied by hand.")
    ] = None,
    store: StoreFlag = None,
) -> None:
    """Remove a person's records, and keep them out from now on."""
    opened = open_store(store)
    if not owner.strip():
        raise InputError("the owner is empty")
    if not opened.names("state"):
        raise InputError(f"there is no store at {store or opened.root}; name yours with --store")
    result = forgetting.forget(opened, owner.strip(), corpora or [])
    if not (result.queries or result.corpora or result.stale or result.unsearched):
        where = store or opened.root
        say(f"nothing was removed: no stored record in {where} has exactly this owner", "yellow")
        echo("later harvests and imports with this store leave them out")
        return
    echo(f"stored queries rewritten: {result.queries:,}")
    for home, records in result.corpora.items():
        echo(printable(f"records removed from {home}: {records:,}"))
    kinds = Counter(manifest.kind for manifest in result.stale if manifest.kind != "release")
    echo(f"stale: {', '.join(f'{count:,} {kind}' for kind, count in kinds.items()) or 'nothing'}")
    releases = [
        each.facts.get("name", each.fingerprint) for each in result.stale if each.kind == "release"
    ]
    echo(printable(f"releases built from their records: {', '.join(releases) or 'none'}"))
    echo("later harvests and imports with this store leave them out")
    if result.unsearched:
        raise InputError(f"not everything could be searched: {'; '.join(result.unsearched)}")
