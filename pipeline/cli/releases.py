"""`publish`, what manages releases, and `clean`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from pipeline.cli import flags
from pipeline.cli.console import NAMES_SHOWN, ConsoleReporter, printable, say
from pipeline.errors import InputError
from pipeline.release.index import Entry, Index
from pipeline.release.loading import locate
from pipeline.release.series import Series, all_series
from pipeline.release.targets import open_target
from pipeline.report.text import aligned
from pipeline.stages.prototypes import recipe_name
from pipeline.stages.scores import JSON_VERSION
from pipeline.store import open_store
from pipeline.workflows import publishing
from pipeline.workflows.cleaning import unneeded
from pipeline.workflows.config import Config, DatasetConfig, PublishConfig, load_config
from pipeline.workflows.grid import Grid, runner_for

ReleaseArgument = Annotated[str, Argument(help="TARGET/NAME for the latest, or TARGET/NAME/vN.")]


def publish(
    source: Annotated[Path, Argument(help="A TOML config, which is run first; or vectors.")],
    to: Annotated[
        str | None, Option(help="A folder, s3://BUCKET/PREFIX or hf://OWNER/REPOSITORY.")
    ] = None,
    classes: Annotated[
        Path | None, Option(help="A class list, in place of all those of the config.")
    ] = None,
    name: Annotated[str | None, Option(help="[default: the class list's]")] = None,
    features: flags.FeaturesFlag = None,
    recipe: Annotated[str | None, Option(help="[default: the config's best, or name]")] = None,
    model: Annotated[str | None, Option(help="Scores and judges it [default: ridge-s2v].")] = None,
    margin: Annotated[
        float | None, Option(help="Points below the best that still move latest [default: 1].")
    ] = None,
    license: Annotated[str | None, Option(help="For the model card, such as cc-by-4.0.")] = None,
    quick: Annotated[
        bool, Option("--quick", help="Take the vectors of the config's latest release.")
    ] = False,
    threads: flags.ThreadsFlag = None,
    store: flags.StoreFlag = None,
) -> None:
    """Publish vectors and prototypes as a versioned release, and print where it is."""
    given = PublishConfig.from_flags(
        to=to, recipe=recipe, model=model, margin=margin, license=license
    )
    if source.suffix.lower() == ".toml":
        if features:
            raise InputError("a config names its features in [datasets.NAME], not by --features")
        config = load_config(source)
    elif classes and not quick:
        config = _config_of(source, classes, features)
    else:
        raise InputError("vectors are published with --classes, and --quick takes a config")
    changes: dict[str, Any] = {"recipes": [recipe_name(recipe)]} if recipe else {}
    if model and source.suffix.lower() != ".toml":
        changes["models"] = [given.model]
    changes["publish"] = config.publish.model_copy(update=given.model_dump(exclude_unset=True))
    config, base = config.model_copy(update=changes), None
    if quick:
        config, base = publishing.for_quick_release(config, classes, name)
    else:
        config = publishing.for_release(config, classes, name)
    runner = runner_for(config, store, threads, ConsoleReporter(NAMES_SHOWN))
    published = publishing.publish(Grid(config, runner), base)
    if not published.is_new and published.repair():
        say(f"{published.location} was damaged, and is whole again", "yellow")
    say(published.verdict, None if published.entry.promoted else "yellow")
    echo(published.location)


def releases(
    location: Annotated[str, Argument(help="TARGET for all class lists, or TARGET/NAME.")],
    as_json: flags.JsonFlag = False,
) -> None:
    """List releases."""
    found = _series_at(location)
    if as_json:
        indexes = {
            series.name: index.model_dump(exclude={"format_version"}) for series, index in found
        }
        echo(json.dumps({"format_version": JSON_VERSION, "lists": indexes}, indent=1))
        return
    rows = [_row(series, index, entry) for series, index in found for entry in index.releases]
    echo(aligned([["release", "state", "created", "validation top-1", "note"], *rows]))


def verify(release: ReleaseArgument, store: flags.StoreFlag = None) -> None:
    """Read every file of a release, and check it against its checksum."""
    found = locate(release)
    found.verify()
    echo(f"{found} is whole: {len(found.sums)} files")


def rollback(
    release: Annotated[str, Argument(help="TARGET/NAME to go one back, or TARGET/NAME/vN.")],
    store: flags.StoreFlag = None,
) -> None:
    """Point `latest` at another release, once that is verified."""
    series, version = Series.at(release)
    index = series.index()
    if not (version := version or index.before(index.latest or 0)):
        raise InputError(f"{series} has no earlier release to go back to")
    locate(f"{series}/v{version}").verify()
    series.move_latest(version)
    echo(f"latest is {series}/v{version}")


def withdraw(
    release: Annotated[str, Argument(help="TARGET/NAME/vN.")],
    reason: Annotated[str, Option(help="Shown to whoever asks for it.")],
    store: flags.StoreFlag = None,
) -> None:
    """Delete a release's files for good, and those of releases that borrow its vectors."""
    series, version = Series.at(release)
    if version is None:
        raise InputError(f"name the version to withdraw, as {series}/vN")
    echo(f"withdrawn: {', '.join(series.withdraw(version, reason[:1000]))}")
    latest = series.index().latest
    echo(f"latest is {series}/v{latest}" if latest else f"{series} has no latest release now")


def clean(
    configs: Annotated[list[Path] | None, Argument(help="Configs whose results stay.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would go.")] = False,
    older_than: Annotated[float, Option(min=0, help="Days; anything newer stays.")] = 1,
    store: flags.StoreFlag = None,
) -> None:
    """Remove artifacts that no release, and none of these configs, needs."""
    loaded = {path: load_config(path) for path in configs or []}
    stores = {store or config.store for config in loaded.values()} or {store}
    if len(stores) > 1:
        raise InputError("the configs name different stores; choose one with --store")
    opened = open_store(stores.pop())
    found = list(unneeded(opened, loaded, older_than))
    for name, size in found:
        echo(f"{size / 1e6:10,.1f} MB  {name}")
        if not dry_run:
            opened.delete(name)
    total = f"{len(found):,} folders, {sum(each.size for each in found) / 1e6:,.1f} MB"
    say(f"{'would remove' if dry_run else 'removed'} {total}")


def _config_of(vectors: Path, classes: Path, features: list[Path] | None) -> Config:
    if not vectors.exists():
        raise InputError(f"{vectors} does not exist")
    config = Config.model_validate(
        {"embeddings": {"vectors": {"file": vectors}}, "publish": {"to": "."}}
    )
    dataset = DatasetConfig.model_construct(classes=[classes], features=features)
    return config.model_copy(update={"datasets": {"own": dataset}, "publish": PublishConfig()})


def _series_at(location: str) -> list[tuple[Series, Index]]:
    is_root = "://" in location and location.rstrip("/").count("/") <= 2 + location.startswith(
        "hf:"
    )
    if not is_root:
        series, _ = Series.at(location)
        if index := series.find_index():
            return [(series, index)]
    if not (found := all_series(open_target(location))):
        raise InputError(f"{location} holds no releases")
    return found


def _row(series: Series, index: Index, entry: Entry) -> list[str]:
    state = entry.state
    shown = "not promoted" if state == "published" and not entry.promoted else state
    return [
        f"{series.name}/v{entry.version}",
        "latest" if entry.version == index.latest else shown,
        entry.created,
        f"{entry.validation.top1:.1f}" if entry.validation else "",
        printable(entry.note),
    ]
