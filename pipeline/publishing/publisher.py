"""From vectors, prototypes and scores to a release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from embeddings.recipes.recipe import Recipe
from pipeline.classes.class_list import ClassEntry
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.plugins.recipes import is_built_in, parts_of, plain_recipe
from pipeline.prototypes.lookup import Combined
from pipeline.publishing.drafts import Draft
from pipeline.publishing.validation import NO_ROWS, PublishOptions, Task, rescore_latest, score_of
from pipeline.release import files
from pipeline.release.files import EXPORTS
from pipeline.release.forgotten import (
    mark_stale_releases,
    record_release,
    records_of,
    refuse_forgotten_vectors,
)
from pipeline.release.index import Entry, Index
from pipeline.release.loading import StoredRelease, locate, stored_release
from pipeline.release.promotion import Gate
from pipeline.release.provenance import is_private, pairs_checksum
from pipeline.release.series import Series
from pipeline.results import Result, fact_rows, import_pandas
from pipeline.stages.package import PackageStage
from pipeline.stages.prototypes import PrototypesStage
from pipeline.store.artifact import Artifact
from pipeline.vectors.keywords import keywords_stage
from pipeline.vectors.starts import convert_file, remember_export
from pipeline.zeroshot.benchmarks import Benchmark
from zsl.datasets.prototypes import load_prototypes


@dataclass(frozen=True)
class Submission:
    """One set of prototypes that may be published, with its scores on unseen classes."""

    label: str
    prototypes: PrototypesStage  # which also holds their classes, vectors and recipe
    scores: list[dict[str, Any]] = field(default_factory=list)
    class_scores: list[dict[str, Any]] = field(default_factory=list)


@dataclass(repr=False)
class Published(Result):
    """The release that holds a package's files, whether it was just made or was there before."""

    series: Series
    entry: Entry
    is_new: bool
    moved_latest: bool = False

    @property
    def location(self) -> str:
        """TARGET/NAME/vN."""
        return f"{self.series}/v{self.version}"

    @property
    def version(self) -> int:
        return self.entry.version

    @property
    def promoted(self) -> bool:
        """Whether it is `latest`, or once was."""
        return self.entry.promoted

    def __fspath__(self) -> str:
        return self.location

    def to_frame(self) -> Any:
        """One row, with the members as its columns."""
        names = ("location", "version", "is_new", "promoted", "verdict")
        return import_pandas().DataFrame([{name: getattr(self, name) for name in names}])

    def _rows(self) -> list[list[str]]:
        return fact_rows(self, {"location": self.location, "verdict": self.verdict})

    @cached_property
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


@dataclass(frozen=True)
class Publisher:
    """Publishes to one series. The store caches the work, and remembers it for `forget`."""

    runner: Runner
    series: Series
    options: PublishOptions
    wordnet: Path | None = None
    # By name, the recipes with which `latest` may be scored again besides the built-in ones.
    recipes: Mapping[str, Recipe] = field(default_factory=dict)
    base: StoredRelease | None = None  # the release that already holds the vectors
    repair: bool = True  # whether a release that is there already is verified, and mended

    def publish(self, submissions: Sequence[Submission], images: Benchmark | None) -> Published:
        """Publish the submission that validates best, and promote it if the gate allows."""
        series, options = self.series, self.options
        mark_stale_releases(self.runner.store, series)
        first = submissions[0].prototypes
        task: Task | None = Task(
            self.runner, images, first.texts.classes, options.model, first.seed, self.wordnet
        )
        is_waived = not images and options.backbone.lower() == NO_ROWS
        if task and not images:
            recipes = [each.prototypes.recipe for each in submissions]
            task = None if is_waived else task.on_rows(options.backbone, recipes)
        chosen, validation = _best(submissions, task)

        index = series.find_index() or Index()
        # A score would change the card, and so make a new release of files that are already there.
        draft = self._draft(chosen, None)
        if validation and not draft.published_as(index):
            draft = self._draft(chosen, validation)
        entry, is_new = _store_draft(draft, index, self.repair)
        if not series.index().awaits_judgement(entry):
            return Published(series, entry, is_new=False)

        # A release that was held back is judged again, since what held it back may be gone.
        score = score_of(validation) if validation else None
        recipe_for = partial(self._recipe_for, otherwise=chosen.prototypes.recipe)
        rescored = rescore_latest(series, task, score, recipe_for)
        kept = _share_kept(series, rescored, first.texts.classes)
        gate = Gate(options.margin, options.min_coverage, not is_waived, rescored, kept)
        # An owner may have been forgotten during the upload.
        refuse_forgotten_vectors(self.runner.store, series.target, draft.contents.vectors.manifest)
        entry = series.judge(entry.version, score, draft.contents.coverage()["share"], gate)
        return Published(series, entry, is_new, moved_latest=entry.promoted)

    def _draft(self, chosen: Submission, validation: Artifact | None) -> Draft:
        stage = chosen.prototypes
        vectors = stage.vectors
        assert not isinstance(vectors, Combined)
        if not isinstance(vectors, Artifact):
            vectors = convert_file(self.runner, vectors, chosen.label)
        if is_private(vectors.manifest) and not self.options.share_private:
            raise InputError(
                "these vectors were trained on a photo library, whose keywords may name people and "
                "places; if they may be shared, give `share_private` (share_private in [publish])"
            )
        base = self.base
        contents = PackageStage(
            self.series.name,
            self.options,
            stage.texts.classes,
            vectors,
            self.runner.run(stage, chosen.label),
            validation,
            chosen.scores,
            {"release": base.prefix, "checksum": base.checksum} if base else None,
            keywords=self._keywords(vectors) if self.options.keywords and not base else None,
        )
        align = self.options.align
        return Draft(self.runner, self.series, contents, stage, align, chosen.class_scores)

    def _keywords(self, vectors: Artifact) -> Artifact:
        """The keywords of the counts that trained the vectors, so `forget` treats both alike."""
        for pairs in self.runner.store.all("pairs"):
            if pairs.checksum == pairs_checksum(vectors.manifest):
                return self.runner.run(keywords_stage(self.runner, pairs, self.wordnet), "")
        raise InputError(
            "`keywords` needs the pairs that these vectors were trained on, which the store lacks; "
            "run `tagvec pairs` again with this store"
        )

    def _recipe_for(self, name: str, otherwise: Recipe) -> Recipe:
        """The recipe of an earlier release, unless it needs a plug-in or visualness."""
        if name in self.recipes:
            return self.recipes[name]
        can_be_made = is_built_in(name) and "visualness" not in parts_of(name)
        return plain_recipe(name) if can_be_made else otherwise


def _best(
    submissions: Sequence[Submission], task: Task | None
) -> tuple[Submission, Artifact | None]:
    """The submission that validates best, with that validation. Without a task, the first."""
    if task is None:
        return submissions[0], None
    validated = []
    for each in submissions:
        stage = each.prototypes
        validated.append((each, task.validate(stage.vectors, stage.recipe, each.label)))
    return max(validated, key=lambda pair: score_of(pair[1]).top1)


def _share_kept(series: Series, latest: Entry | None, classes: Sequence[ClassEntry]) -> float:
    """The share of the classes of `latest` that a list holds, or 1 if it has new ones."""
    if latest is None:
        return 1
    try:
        path = stored_release(series, latest).file(files.PROTOTYPES).path
    except InputError:  # the gate holds a release back if `latest` cannot be read and scored
        return 1
    before = set(load_prototypes(path).ids)
    ids = {entry.id for entry in classes}
    return len(ids) / len(before) if ids <= before else 1


def _store_draft(draft: Draft, index: Index, repair: bool) -> tuple[Entry, bool]:
    """Put a release's files at the target. Returns its entry, and whether the release is new."""
    series, store = draft.series, draft.runner.store
    vectors = draft.contents.vectors.manifest
    refuse_forgotten_vectors(store, series.target, vectors)
    earlier = draft.published_as(index)
    if earlier and repair and earlier.state == "withdrawn":
        raise InputError(
            f"these are the files of {series}/v{earlier.version}, which was withdrawn "
            f"({earlier.note}); publish other vectors, or these under another `name`"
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


def _is_whole(series: Series, entry: Entry) -> bool:
    try:
        locate(f"{series}/v{entry.version}").verify()
    except InputError:
        return False
    return True
