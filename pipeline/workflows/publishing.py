"""From a config's grid to a release."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.classes.reading import ClassListOptions
from pipeline.engine.options import MachineOptions
from pipeline.engine.reporter import Reporter
from pipeline.errors import InputError
from pipeline.release.files import EXPORTS
from pipeline.release.index import Entry, Index
from pipeline.release.loading import StoredRelease, locate
from pipeline.release.promotion import Gate
from pipeline.release.records import (
    mark_stale_releases,
    record_release,
    records_of,
    refuse_forgotten_vectors,
)
from pipeline.release.series import Series
from pipeline.release.targets import open_target
from pipeline.report.results import Results, require_complete
from pipeline.stages.package import PackageStage
from pipeline.store.artifact import Artifact
from pipeline.workflows.config import Config, is_config, load_config
from pipeline.workflows.config.tables import PublishConfig
from pipeline.workflows.grid import Candidate, Grid, runner_for
from pipeline.workflows.release_configs import (
    for_quick_release,
    for_release,
    for_vectors,
    overridden,
)
from pipeline.workflows.release_drafts import Draft
from pipeline.workflows.release_report import report_release
from pipeline.workflows.release_validation import (
    Task,
    is_waived,
    rescore_latest,
    score_of,
    validation_task,
)
from pipeline.workflows.starts import convert_file, remember_export
from pipeline.zeroshot.lookup import Combined, Encoder


@dataclass(frozen=True)
class Published:
    """The release that holds a package's files, whether it was just made or was there before."""

    series: Series
    entry: Entry
    is_new: bool
    moved_latest: bool = False

    @property
    def location(self) -> str:
        """TARGET/NAME/vN."""
        return f"{self.series}/v{self.entry.version}"

    @property
    def verdict(self) -> str:
        """Whether `latest` moved, and why."""
        entry = self.entry
        if self.moved_latest:
            verdict = f"now latest: {entry.note}"
        elif entry.promoted or entry.state == "withdrawn":
            status = self.series.index().status(entry)
            return f"nothing new: these are the files of v{entry.version} ({status})"
        else:
            verdict = f"not promoted: {entry.note}"
        if entry.is_proxy:
            verdict += " (judged by a proxy: a classifier's rows)"
        if not self.is_new:
            verdict = f"nothing new: these are the files of v{entry.version}; {verdict}"
        if not entry.promoted and not entry.forgotten:
            verdict += f"; `tagvec promote {self.location}` makes it latest all the same"
        return verdict


def publish_source(
    source: Path | Config,
    options: PublishConfig,
    machine: MachineOptions,
    reporter: Reporter,
    *,
    classes: Path | None,
    name: str | None,
    features: Sequence[Path],
    quick: bool,
    lists: ClassListOptions,
) -> Published:
    """Publish a config, which is run first, or ready-made vectors."""
    if isinstance(source, Path) and is_config(source):
        source = load_config(source)
    if isinstance(source, Config):
        if features:
            raise InputError("a config names its features in [datasets.NAME], not by --features")
        config = source
    elif classes and not quick:
        config = for_vectors(source, classes, features)
        config = config.model_copy(update={"models": [options.model]})
    else:
        raise InputError("vectors are published with --classes, and --quick takes a config")
    config = overridden(config, options).model_copy(update=lists.model_dump(exclude_unset=True))
    base = None
    if quick:
        config, base = for_quick_release(config, classes, name)
    else:
        config = for_release(config, classes, name)
    runner = runner_for(config, machine.store, machine.threads, reporter)
    grid = Grid(config, runner)
    published = publish(grid, base, repair=True)
    if published.is_new and isinstance(source, Config) and not quick:
        report_release(grid, published.series, published.entry.version)
    return published


def publish(grid: Grid, base: StoredRelease | None = None, repair: bool = False) -> Published:
    """Run a grid whose config is from `for_release`, and publish its best prototypes.

    A quick release has a `base`: the release that already holds its vectors. With `repair`, a
    release that is there already is verified, and uploaded again if it is damaged.
    """
    options = grid.config.publish
    store = grid.runner.store
    series = Series(open_target(str(options.to)), str(options.name))
    mark_stale_releases(store, series)
    results = grid.run()
    require_complete(results.failures)
    candidates = _candidates(grid)
    task = validation_task(grid, candidates[0].split)
    chosen, validation = _best_candidate(grid, candidates, task)

    index = series.find_index() or Index()
    # A score would change the card, and so make a new release of files that are already there.
    draft = _draft(grid, results, series, base, chosen, None)
    if validation and not draft.published_as(index):
        draft = _draft(grid, results, series, base, chosen, validation)
    entry, is_new = _store_draft(draft, index, repair)
    if not series.index().awaits_judgement(entry):
        return Published(series, entry, is_new=False)

    # A release that was held back is judged again, since what held it back may be gone.
    score = score_of(validation) if validation else None
    gate = Gate(
        options.margin,
        options.min_coverage,
        compare=task is not None or not is_waived(grid.config),
        rescored=rescore_latest(series, task, score, str(chosen.recipe)),
    )
    # An owner may have been forgotten during the upload.
    refuse_forgotten_vectors(store, series.target, draft.contents.vectors.manifest)
    entry = series.judge(entry.version, score, draft.contents.coverage()["share"], gate)
    return Published(series, entry, is_new, moved_latest=entry.promoted)


def _store_draft(draft: Draft, index: Index, repair: bool) -> tuple[Entry, bool]:
    """Put a release's files at the target. Returns its entry, and whether the release is new."""
    series, store = draft.series, draft.runner.store
    vectors = draft.contents.vectors.manifest
    refuse_forgotten_vectors(store, series.target, vectors)
    earlier = draft.published_as(index)
    if earlier and repair and earlier.state == "withdrawn":
        raise InputError(
            f"these are the files of {series}/v{earlier.version}, which was withdrawn "
            f"({earlier.note}); publish other vectors, or these under another --name"
        )
    if earlier and earlier.state != "uploading" and (not repair or _is_whole(series, earlier)):
        if not records_of(store, series, earlier):  # it was published from another store
            contents = draft.contents
            record_release(store, series, earlier, contents.settings(), contents.inputs())
        return earlier, False

    package, origin = draft.package_again(index, earlier) if earlier else draft.package(index)
    entry = series.reserve(package, origin)
    # The records come before the upload, so that `forget` finds whatever a killed run leaves.
    record_release(store, series, entry, package.manifest.settings, package.manifest.inputs)
    for name, file in package.manifest.files.items():
        if name in EXPORTS.values():
            remember_export(store, file.sha256, vectors)
    if entry.state == "uploading":
        series.upload(package, entry.version)
        return entry, True
    if repair and entry.state == "published" and not _is_whole(series, entry):
        series.upload(package, entry.version)
        location = f"{series}/v{entry.version}"
        locate(location).verify()
        draft.runner.reporter.warn(f"{location} was damaged, and is whole again")
    return entry, False


def _best_candidate(
    grid: Grid, candidates: list[Candidate], task: Task | None
) -> tuple[Candidate, Artifact | None]:
    """The prototypes that validate best, with that validation. Without a task, the first."""
    if task is None:
        return candidates[0], None
    validations = {}
    for each in candidates:
        validations[each] = task.validate(grid.vectors[each.source], str(each.recipe), str(each))
    best = max(candidates, key=lambda each: score_of(validations[each]).top1)
    return best, validations[best]


def _draft(
    grid: Grid,
    results: Results,
    series: Series,
    base: StoredRelease | None,
    chosen: Candidate,
    validation: Artifact | None,
) -> Draft:
    options = grid.config.publish
    place = {**chosen.source._asdict(), "recipe": chosen.recipe}
    contents = PackageStage(
        series.name,
        options,
        chosen.split.classes,
        _vectors_artifact(grid, chosen),
        grid.prototypes[chosen],
        validation,
        [row for row in results.summary() if row.items() >= place.items()],
        {"release": base.prefix, "checksum": base.checksum} if base else None,
    )
    by_class = results.class_scores(chosen.source, chosen.recipe)
    stage = dict(grid.prototype_stages())[chosen]
    return Draft(grid.runner, series, contents, stage, options.align, by_class)


def _is_whole(series: Series, entry: Entry) -> bool:
    try:
        locate(f"{series}/v{entry.version}").verify()
    except InputError:
        return False
    return True


def _vectors_artifact(grid: Grid, chosen: Candidate) -> Artifact:
    vectors = grid.vectors[chosen.source]
    assert not isinstance(vectors, Combined)
    if not isinstance(vectors, Artifact):
        vectors = convert_file(grid.runner, vectors, str(chosen.source))
    return vectors


def _candidates(grid: Grid) -> list[Candidate]:
    """The sets of prototypes that may be published."""
    split = grid.first_split(str(grid.config.publish.dataset))
    candidates = [
        each for each in grid.prototypes if each.split == split and _is_allowed(grid, each)
    ]
    if not candidates:
        raise InputError("no word vectors match the corpus, embedding and recipe of [publish]")
    return candidates


def _is_allowed(grid: Grid, candidate: Candidate) -> bool:
    options = grid.config.publish
    return (
        not isinstance(grid.vectors[candidate.source], Encoder | Combined)
        and options.corpus in (None, candidate.source.corpus)
        and options.embedding in (None, candidate.source.embedding)
        and options.recipe in (None, candidate.recipe)
    )
