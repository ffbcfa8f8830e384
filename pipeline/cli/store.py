"""The commands `forget` and `clean`, which remove things from a store."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pipeline.cli.console import say
from pipeline.cli.parameters import (
    StoreFlag,
)
from pipeline.errors import InputError
from pipeline.privacy import forgetting
from pipeline.release.series import Series
from pipeline.results import printable
from pipeline.store import open_store
from pipeline.workflows.cleaning import clean_store


def forget(
    owner: Annotated[str, Argument(help="As the source spells it, such as 12345678@N00.")],
    corpora: Annotated[
        list[Path] | None, Argument(help="Corpus folders that were moved or copied by hand.")
    ] = None,
    *,
    machine: StoreFlag,
) -> None:
    """Remove a person's records, and keep them out from now on."""
    store = open_store(machine.store)
    result = forgetting.forget(store, owner, corpora or [])
    if result.queries or result.corpora or result.stale:
        _show_forgotten(result)
    elif not result.problems:
        where = store.locate("")
        say(f"nothing was removed: no stored record in {where} has exactly this owner", "yellow")
    for folder, records in result.ownerless.items():
        echo(printable(f"not searched, since they have no owner: {records:,} records of {folder}"))
    echo("later harvests and imports with this store leave them out")
    if result.problems:
        raise InputError(f"not everything could be cleaned: {'; '.join(result.problems)}")


def clean(
    configs: Annotated[list[Path] | None, Argument(help="Configs whose results stay.")] = None,
    *,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would go.")] = False,
    older_than: Annotated[float, Option(min=0, help="Days; anything newer stays.")] = 1,
    machine: StoreFlag,
) -> None:
    """Remove artifacts that no release, and none of these configs, needs."""
    folders = clean_store(configs or [], machine.store, older_than, dry_run)
    for folder in folders:
        echo(f"{folder.size / 1e6:10,.1f} MB  {folder.name}")
    total = f"{len(folders):,} folders, {sum(folder.size for folder in folders) / 1e6:,.1f} MB"
    say(f"would remove {total}" if dry_run else f"removed {total}")


def _show_forgotten(result: forgetting.Forgotten) -> None:
    echo(f"stored queries rewritten: {result.queries:,}")
    for folder, records in result.corpora.items():
        echo(printable(f"records removed from {folder}: {records:,}"))
    kinds: Counter[str] = Counter()
    releases = list(result.releases)
    for manifest in result.stale:
        if manifest.kind == "release":
            releases.append(manifest.facts.get("name", manifest.fingerprint))
        else:
            kinds[manifest.kind] += 1
    stale = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    echo(f"deleted as stale: {stale or 'nothing'}")
    names = ", ".join(dict.fromkeys(releases))
    echo(printable(f"releases built from their records: {names or 'none'}"))
    if releases:
        echo("they are no longer served; `tagvec withdraw` deletes their files")
    for series in {str(each): each for each, _ in map(Series.at, result.releases)}.values():
        latest = series.index().latest
        echo(f"latest is {series}/v{latest}" if latest else f"{series} has no latest release now")
    if releases:
        echo("count, train and publish again for a release without them")
