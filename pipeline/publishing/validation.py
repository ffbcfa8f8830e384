"""Scoring a release and the present `latest` on one task: images, or a classifier's rows."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field

from embeddings.recipes.recipe import Recipe
from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, class_from_name
from pipeline.engine.runner import Runner
from pipeline.errors import InputError, missing_extra
from pipeline.labelling.options import DEFAULT_BACKBONE
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.prototypes.lookup import VectorSource
from pipeline.prototypes.texts import ClassTexts
from pipeline.release.index import Entry, Validation
from pipeline.release.loading import stored_release
from pipeline.release.promotion import DEFAULT_MARGIN, DEFAULT_MIN_COVERAGE
from pipeline.release.provenance import space_id
from pipeline.release.series import Series
from pipeline.stages.benchmarks import ROWS_PREFIX, classifier_rows
from pipeline.stages.package import ReleaseOptions
from pipeline.stages.prototypes import PrototypesStage
from pipeline.stages.scores import ModelName, RowsValidationStage, ValidationStage
from pipeline.store.artifact import Artifact, Input
from pipeline.zeroshot.benchmarks import Benchmark, RowsBenchmark, synsets_by_class
from pipeline.zeroshot.hierarchy import Hierarchy
from zsl.errors import WeightsError

VARIABLE = "TAGVEC_ROWS"
NO_ROWS = "none"
# Each class has one row, so with fewer classes a single one moves the score by over 2 points.
MIN_OWN_CLASSES = 50


class PublishOptions(ReleaseOptions):
    """How a release is judged."""

    model: ModelName = Field(default="ridge-s2v", description="The model that validates a release.")
    margin: float = Field(
        default=DEFAULT_MARGIN,
        ge=0,
        le=100,
        description="Points below the best that still move latest.",
    )
    min_coverage: float = Field(
        default=DEFAULT_MIN_COVERAGE,
        ge=0,
        le=1,
        description="The share of its classes that a release must cover to move latest.",
    )
    align: bool = Field(
        default=True, description="Rotate the vectors onto those of the previous release."
    )
    rows: str | None = Field(
        default=None,
        description="The timm model whose rows validate a release without images, or none to "
        f"waive the comparison [default: $TAGVEC_ROWS, or {DEFAULT_BACKBONE}].",
    )
    keywords: bool = Field(
        default=False, description="Add what `tagvec tag` needs, which takes the extra vision."
    )
    share_private: bool = Field(
        default=False, description="Allow vectors that were trained on a photo library."
    )

    @property
    def backbone(self) -> str:
        """The model whose rows stand in for missing images, or `NO_ROWS`."""
        return (self.rows or os.environ.get(VARIABLE) or DEFAULT_BACKBONE).removeprefix(ROWS_PREFIX)


@dataclass(frozen=True)
class Task:
    """Held-out seen classes, on which any vectors can be scored with a recipe."""

    runner: Runner
    benchmark: Benchmark | None  # None until `on_rows` gives it one
    classes: Sequence[ClassEntry]  # whose prototypes are built
    model: str
    seed: int
    wordnet: Path | None
    is_on_rows: bool = False  # whether a classifier's rows stand in for missing images
    is_own: bool = True  # whether the classes are the release's

    def validate(self, vectors: VectorSource, recipe: Recipe, label: str) -> Artifact:
        """Score the vectors. The result is in the artifact's facts."""
        assert self.benchmark
        benchmark, model, seed = self.benchmark, self.model, self.seed
        texts = ClassTexts.of(self.classes, recipe, self.wordnet)
        hierarchy = Hierarchy.for_model(model, benchmark.classes(), self.wordnet)
        if self.is_on_rows:
            stage = RowsValidationStage(
                benchmark, texts, vectors, recipe, model, seed, self.is_own, hierarchy
            )
            return self.runner.run(stage, f"{label} on rows (a proxy)")
        built = self.runner.run(PrototypesStage(texts, vectors, recipe, benchmark, seed), label)
        return self.runner.run(
            ValidationStage(benchmark, built.file(PROTOTYPES), model, seed, hierarchy), label
        )

    def on_rows(self, backbone: str, recipes: Iterable[Recipe]) -> "Task | None":
        """The task on the rows of these classes if they are enough, and else on those of ILSVRC."""
        try:
            rows = classifier_rows(self.runner, backbone)
            synsets = _known_synsets(self.classes, self.wordnet)
            seen = [replace(each, split="seen") for each in self.classes if each.split != "unseen"]
            benchmark = RowsBenchmark(rows, seen, synsets)
            if benchmark.seen_count >= MIN_OWN_CLASSES:
                return replace(self, benchmark=benchmark, is_on_rows=True)
            unseen = {synsets.get(each.id) for each in self.classes if each.split == "unseen"}
            benchmark = _ilsvrc_benchmark(rows, unseen)
            for recipe in recipes:  # ILSVRC's classes may need a WordNet that the list did not
                ClassTexts.of(benchmark.classes(), recipe, self.wordnet)
        except (WeightsError, InputError, ModuleNotFoundError) as error:
            cause = missing_extra(error) or error
            self.runner.reporter.warn(
                f"the release cannot be scored on a classifier's rows: {cause}"
            )
            return None
        classes = benchmark.classes()
        return replace(self, benchmark=benchmark, classes=classes, is_on_rows=True, is_own=False)


def score_of(validation: Artifact) -> Validation:
    """The result of `Task.validate`, as an index holds it."""
    facts = validation.manifest.facts
    return Validation(top1=facts["top-1"], task=facts["task"], proxy="proxy" in facts)


def rescore_latest(
    series: Series, task: Task | None, score: Validation | None, recipe_for: Callable[[str], Recipe]
) -> Entry | None:
    """A copy of the entry of `latest`, scored on the task that gave a new release its `score`."""
    index = series.index()
    latest = index.get(index.latest)
    if latest is None:
        return None
    try:
        release = stored_release(series, latest)
        about = release.about()
        # The earliest indexes do not name spaces.
        latest.space = space_id(about["vectors"]["checksum"], about["vectors"])
        has_score = score and latest.validation and latest.validation.task == score.task
        if task and not has_score:
            recipe = recipe_for(about["prototypes"]["recipe"])
            vectors = task.runner.store.input_artifact(release.vectors_folder(), "vectors")
            latest.validation = score_of(task.validate(vectors, recipe, release.prefix))
    except InputError as error:  # the gate then holds the new release back
        if task:
            task.runner.reporter.warn(f"v{latest.version} cannot be scored again: {error}")
    return latest


def _known_synsets(classes: Sequence[ClassEntry], wordnet: Path | None) -> dict[str, str]:
    """Publishing does not need WordNet. Without it, only classes with a WordNet id have a row."""
    try:
        return synsets_by_class(classes, wordnet)
    except InputError:
        return {entry.id: entry.synset for entry in classes if entry.synset}


def _ilsvrc_benchmark(rows: Input, excluded: set[str | None]) -> RowsBenchmark:
    synsets = [synset for synset in imagenet.ilsvrc_ids() if synset not in excluded]
    classes = [class_from_name(synset, imagenet.lemmas()[synset], "seen") for synset in synsets]
    return RowsBenchmark(rows, classes, {synset: synset for synset in synsets})
