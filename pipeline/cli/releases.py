"""The commands that publish, manage and compare releases."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from pipeline.classes.reading import ClassListOptions
from pipeline.cli.console import ConsoleReporter, console_runner, echo_json, say
from pipeline.cli.flags import Only
from pipeline.cli.parameters import FeaturesFlag, JsonFlag, StoreAndThreads, StoreFlag, WordNetFlag
from pipeline.diff.comparing import DiffOptions, compare
from pipeline.errors import InputError
from pipeline.publishing.managing import (
    list_releases,
    newer_vectors,
    promote_release,
    roll_back,
    verify_release,
    withdraw_release,
)
from pipeline.release.forgotten import stale_versions
from pipeline.release.index import FORGOTTEN_NOTE, Entry, Index
from pipeline.release.series import Series
from pipeline.report.text import diff_text
from pipeline.results import JSON_VERSION, format_table, printable
from pipeline.store import open_store
from pipeline.store.local import Store
from pipeline.workflows.config import is_config, load_config
from pipeline.workflows.config.tables import PublishConfig
from pipeline.workflows.publishing import CONFIG_OR_VECTORS, publish_config, publish_vectors
from pipeline.zeroshot.benchmarks import PROXY_NOTE

SPACE_DIGITS = 8


def publish(
    source: Annotated[Path, Argument(help="A TOML config, which is run first; or vectors.")],
    *,
    options: Annotated[
        PublishConfig,
        Only(
            *("to", "recipe", "model", "margin", "min_coverage", "align", "rows", "license"),
            *("keywords", "share_private"),
        ),
    ],
    classes: Annotated[
        Path | None, Option(help="A class list, in place of all those of the config.")
    ] = None,
    name: Annotated[str | None, Option(help=PublishConfig.model_fields["name"].description)] = None,
    features: FeaturesFlag = None,
    quick: Annotated[
        bool, Option("--quick", help="Take the vectors of the config's latest release.")
    ] = False,
    lists: ClassListOptions,
    machine: StoreAndThreads,
) -> None:
    """Publish vectors and prototypes as a versioned release, and print where it is."""
    if is_config(source) and not features:
        published = publish_config(
            load_config(source),
            options,
            machine,
            ConsoleReporter(),
            classes=classes,
            name=name,
            quick=quick,
            lists=lists,
        )
    elif is_config(source) or quick:
        raise InputError(CONFIG_OR_VECTORS)
    else:
        runner = console_runner(machine, lists=lists)
        published = publish_vectors(runner, str(source), classes, features or [], options, name)
    say(published.verdict, None if published.entry.promoted else "yellow")
    echo(published.location)


def releases(
    location: Annotated[str, Argument(help="TARGET for all class lists, or TARGET/NAME.")],
    *,
    as_json: JsonFlag = False,
    machine: StoreFlag,
) -> None:
    """List releases."""
    store = open_store(machine.store)
    found = list_releases(location)
    if as_json:
        lists = {series.name: _as_json(store, series, index) for series, index in found}
        echo_json({"format_version": JSON_VERSION, "lists": lists})
        return
    rows = [["release", "state", "created", "validation top-1", "coverage", "space", "note"]]
    for series, index in found:
        newer = newer_vectors(series, index)
        stale = stale_versions(store, series, index)
        for entry in index.releases:
            version = entry.version
            rows.append(_row(series, index, entry, newer.get(version), version in stale))
    echo(format_table(rows))
    for series, index in found:
        if index.rollback:
            echo(_rollback_note(series))
    if any(entry.is_proxy for _, index in found for entry in index.releases):
        echo(PROXY_NOTE)


def verify(
    release: Annotated[str, Argument(help="TARGET/NAME for the latest, or TARGET/NAME/vN.")],
    *,
    machine: StoreFlag,
) -> None:
    """Read every file of a release, and check it against its checksum."""
    found = verify_release(release)
    echo(f"{found} is whole: {len(found.sums)} files")
    if found.forgotten:
        say(f"it cannot be used, since {FORGOTTEN_NOTE}", "yellow")


def promote(
    release: Annotated[str, Argument(help="TARGET/NAME/vN.")],
    *,
    machine: StoreFlag,
) -> None:
    """Make a release `latest` although it was held back, and lift any rollback."""
    echo(f"latest is {promote_release(open_store(machine.store), release)}")


def rollback(
    release: Annotated[str, Argument(help="TARGET/NAME to go one back, or TARGET/NAME/vN.")],
    *,
    machine: StoreFlag,
) -> None:
    """Point `latest` at another release, and keep it there until you promote one."""
    echo(f"latest is {roll_back(open_store(machine.store), release)}")
    say(_rollback_note(Series.at(release)[0]))


def withdraw(
    release: Annotated[str, Argument(help="TARGET/NAME/vN.")],
    *,
    reason: Annotated[str, Option(help="Shown to whoever asks for it.")],
    machine: StoreFlag,
) -> None:
    """Delete a release's files, and those of releases that borrow its vectors."""
    series, withdrawn = withdraw_release(open_store(machine.store), release, reason)
    echo(f"withdrawn: {', '.join(withdrawn)}")
    latest = series.index().latest
    echo(f"latest is {series}/v{latest}" if latest else f"{series} has no latest release now")
    history = series.target.kept_history()
    if history:
        raise InputError(history)


def _rollback_note(series: Series) -> str:
    return f"A rollback holds back new releases until you run `tagvec promote {series}/vN`."


def _as_json(store: Store, series: Series, index: Index) -> dict[str, Any]:
    listed = index.model_dump(exclude={"format_version"})
    newer = newer_vectors(series, index)
    stale = stale_versions(store, series, index)
    for entry in listed["releases"]:
        entry["stale"] = entry["forgotten"] or entry["version"] in stale
        entry["outdated"] = entry["version"] in newer
        entry["current_vectors"] = newer.get(entry["version"])
    return listed


def _row(
    series: Series, index: Index, entry: Entry, newer: str | None, is_stale: bool
) -> list[str]:
    top1 = f"{entry.validation.top1:.1f}" if entry.validation else ""
    if entry.is_proxy:
        top1 += " (proxy)"
    note = entry.note
    if newer:
        note += f"; outdated vectors: those of {entry.vectors_from}, while {newer} is latest"
    if entry.forgotten and entry.state != "withdrawn":
        note = f"stale: {note}"
    elif is_stale:
        note += f"; stale: {FORGOTTEN_NOTE}, so run `tagvec forget` again to mark it"
    coverage = "" if entry.coverage is None else f"{entry.coverage:.0%}"
    space = (entry.space or "")[:SPACE_DIGITS]
    release = f"{series.name}/v{entry.version}"
    status = index.status(entry)
    return [release, status, entry.created, top1, coverage, printable(space), printable(note)]


def diff(
    a: Annotated[str, Argument(help="The earlier release, vectors folder, file or hf:ENCODER.")],
    b: Annotated[str, Argument(help="The later one.")],
    *,
    options: DiffOptions,
    features: FeaturesFlag = None,
    wordnet: WordNetFlag = None,
    as_json: JsonFlag = False,
    lists: ClassListOptions,
    machine: StoreFlag,
) -> None:
    """Compare two releases or sets of vectors: their words, what moved most, and their scores."""
    found = compare(console_runner(machine, lists=lists), a, b, options, features or [], wordnet)
    if as_json:
        echo_json(found)
    else:
        echo(diff_text(found))
    for note in found["notes"]:
        say(note)
