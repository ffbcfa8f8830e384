"""`import` and `pairs`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.console import NAMES_SHOWN, ConsoleReporter
from pipeline.cli.flags import StoreFlag, ThreadsFlag, copy_corpus, make_runner
from pipeline.corpus.cleaning import cleaned, records_of
from pipeline.corpus.owners import forgotten_owners
from pipeline.errors import InputError
from pipeline.sources.registry import FORMATS
from pipeline.stages.corpus import ImportOptions
from pipeline.stages.pairs import PairOptions
from pipeline.store.copies import check_destination, copy_artifact
from pipeline.workflows.corpora import count_pairs, import_corpus


def import_(
    files: Annotated[
        list[str], Argument(help="Paths, globs or URLs; docs/corpora.md lists the formats.")
    ],
    out: Annotated[Path, Option(help="The corpus folder to write.")],
    format: Annotated[
        str | None, Option(help=f"{', '.join(FORMATS)} [default: by content].")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=NAME", help="Name a column, as in owner=photographer. Repeatable."),
    ] = None,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Drop and count bad rows instead of stopping.")
    ] = False,
    classes: Annotated[
        Path | None, Option(help="Keep only records that mention a class of this list.")
    ] = None,
    host_as_owner: Annotated[
        bool, Option("--host-as-owner", help="Web archives: count each site as one user.")
    ] = False,
    threads: ThreadsFlag = None,
    store: StoreFlag = None,
) -> None:
    """Turn tables, YFCC100M, saved replies, captions, web archives or Wikipedia into a corpus."""
    if malformed := [choice for choice in column or [] if "=" not in choice]:
        raise InputError(f"--column takes FIELD=NAME, as in owner=user, not {malformed[0]!r}")
    columns = dict(choice.split("=", 1) for choice in column or [])
    options = ImportOptions.from_flags(
        format=format, columns=columns, skip_bad_rows=skip_bad_rows, host_as_owner=host_as_owner
    )
    check_destination(out, "corpus")
    runner = make_runner(store, threads)
    runner.reporter = ConsoleReporter(NAMES_SHOWN)
    copy_corpus(runner.store, import_corpus(runner, files, options, classes), out)


def pairs(
    corpora: Annotated[list[Path], Argument(help="Folders from `tagvec import` or `collect`.")],
    out: Annotated[Path, Option(help="The pairs folder to write.")],
    min_users: Annotated[int, Option(help="Drop words that fewer users have used.")] = 5,
    user_filter: Annotated[bool, Option(help="Count a pair once per user, not per photo.")] = True,
    window: Annotated[int, Option(help="Running text: how far apart a pair's words may be.")] = 10,
    share: Annotated[float, Option(help="Count only this share of the records.")] = 1,
    memory: Annotated[str, Option(help="Memory to plan for; the rest spills to disk.")] = "2GB",
    shards: Annotated[
        int | None, Option(min=1, max=10_000, help="Groups of users [default: from --memory].")
    ] = None,
    threads: ThreadsFlag = None,
    store: StoreFlag = None,
) -> None:
    """Count each word pair once per user."""
    options = PairOptions.among(locals())
    check_destination(out, "pairs")
    runner = make_runner(store, threads, memory)
    inputs = [runner.store.input_artifact(corpus, "corpus") for corpus in corpora]
    forgotten = forgotten_owners(runner.store)
    for number, corpus in enumerate(inputs):
        if records_of(corpus, forgotten):
            runner.reporter.warn(f"{corpus.home} holds forgotten owners, who are not counted")
            inputs[number] = cleaned(runner.store, corpus, forgotten)
    copy_artifact(count_pairs(runner, inputs, options, shards=shards), out)
