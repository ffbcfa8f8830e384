"""Scoring a release and the present `latest` on one task: images, or a classifier's rows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from embeddings.recipes.recipe import Recipe
from pipeline.classes import imagenet
from pipeline.classes.class_list import ClassEntry, class_from_name
from pipeline.errors import InputError
from pipeline.plugins.recipes import is_built_in, parts_of
from pipeline.release.index import Entry, Validation
from pipeline.release.loading import stored_release
from pipeline.release.series import Series
from pipeline.release.spaces import space_id
from pipeline.stages.classifier_rows import DEFAULT_BACKBONE
from pipeline.stages.prototypes import PROTOTYPES, PrototypesStage
from pipeline.stages.validation import RowsValidationStage, ValidationStage
from pipeline.store.artifact import Artifact, Input
from pipeline.workflows.config import Config
from pipeline.workflows.grid import Grid
from pipeline.workflows.inputs import make_recipe
from pipeline.workflows.rows import ROWS_PREFIX, classifier_rows, rows_backbone
from pipeline.workflows.splits import Split
from pipeline.zeroshot.benchmarks import Benchmark
from pipeline.zeroshot.hierarchy import Hierarchy
from pipeline.zeroshot.lookup import Vectors
from pipeline.zeroshot.rows import RowsBenchmark, synsets_by_class
from pipeline.zeroshot.texts import ClassTexts
from zsl.features.errors import WeightsError

VARIABLE = "TAGVEC_ROWS"
NO_ROWS = "none"
# Each class has one row, so with fewer classes a single one moves the score by over 2 points.
MIN_OWN_CLASSES = 50


@dataclass(frozen=True)
class Task:
    """Held-out seen classes, on which any vectors can be scored with a recipe."""

    grid: Grid
    benchmark: Benchmark
    classes: Sequence[ClassEntry]  # whose prototypes are built
    texts: dict[str, ClassTexts]  # of those classes, for each of the grid's recipes
    on_rows: bool = False  # whether a classifier's rows stand in for missing images
    is_own: bool = True  # whether the classes are the release's

    def validate(self, vectors: Vectors, recipe_name: str, label: str) -> Artifact:
        """Score the vectors. The result is in the artifact's facts."""
        config, runner = self.grid.config, self.grid.runner
        recipe, texts = self._recipe(recipe_name)
        model, seed = config.publish.model, config.evaluation.seed
        hierarchy = Hierarchy.for_model(model, self.benchmark.classes(), config.wordnet)
        if self.on_rows:
            stage = RowsValidationStage(
                self.benchmark, texts, vectors, recipe, model, seed, self.is_own, hierarchy
            )
            return runner.run(stage, f"{label} on rows (a proxy)")
        built = runner.run(PrototypesStage(texts, vectors, recipe, self.benchmark, seed), label)
        prototypes = built.file(PROTOTYPES)
        return runner.run(
            ValidationStage(self.benchmark, prototypes, model, seed, hierarchy), label
        )

    def can_build(self, recipe_name: str) -> bool:
        """Whether the recipe needs no plug-in and no visualness that this run lacks."""
        if recipe_name in self.texts:
            return True
        return is_built_in(recipe_name) and "visualness" not in parts_of(recipe_name)

    def _recipe(self, name: str) -> tuple[Recipe, ClassTexts]:
        if name in self.texts:
            return self.grid.recipes[name], self.texts[name]
        recipe = make_recipe(name, self.grid.config, None)
        return recipe, ClassTexts.of(self.classes, recipe, self.grid.config.wordnet)


def validation_task(grid: Grid, split: Split) -> Task | None:
    """The split's images, or else a classifier's rows. None if those are waived or missing."""
    benchmark = grid.benchmarks[split]
    if benchmark:
        return Task(grid, benchmark, split.classes, split.texts)
    if is_waived(grid.config):
        return None
    try:
        rows = classifier_rows(grid.runner, _backbone(grid.config))
    except WeightsError as error:
        _warn_unchecked(grid, error)
        return None
    return _rows_task(grid, split, rows)


def is_waived(config: Config) -> bool:
    """Whether the user has said that a release without images needs no comparison."""
    return _backbone(config).lower() == NO_ROWS


def score_of(validation: Artifact) -> Validation:
    """The result of `Task.validate`, as an index holds it."""
    facts = validation.manifest.facts
    return Validation(top1=facts["top-1"], task=facts["task"], proxy="proxy" in facts)


def rescore_latest(
    series: Series, task: Task | None, score: Validation | None, recipe: str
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
            if task.can_build(about["prototypes"]["recipe"]):
                recipe = about["prototypes"]["recipe"]
            vectors = task.grid.runner.store.input_artifact(release.vectors_folder(), "vectors")
            latest.validation = score_of(task.validate(vectors, recipe, release.prefix))
    except InputError as error:  # the gate then holds the new release back
        if task:
            task.grid.runner.reporter.warn(f"v{latest.version} cannot be scored again: {error}")
    return latest


def _rows_task(grid: Grid, split: Split, rows: Input) -> Task | None:
    """Use the rows of the list's own classes if there are enough, and else those of ILSVRC."""
    synsets = _known_synsets(split.classes, grid.config)
    seen = [replace(entry, split="seen") for entry in split.classes if entry.split != "unseen"]
    benchmark = RowsBenchmark(rows, seen, synsets)
    if benchmark.seen_count >= MIN_OWN_CLASSES:
        return Task(grid, benchmark, split.classes, split.texts, on_rows=True)

    unseen = {synsets.get(entry.id) for entry in split.classes if entry.split == "unseen"}
    benchmark = _ilsvrc_benchmark(rows, unseen)
    texts = {}
    try:
        for name, recipe in grid.recipes.items():
            texts[name] = ClassTexts.of(benchmark.classes(), recipe, grid.config.wordnet)
    except InputError as error:  # a list with parents of its own needs no WordNet; this does
        _warn_unchecked(grid, error)
        return None
    return Task(grid, benchmark, benchmark.classes(), texts, on_rows=True, is_own=False)


def _backbone(config: Config) -> str:
    """The first that is named: by [publish], by the data set's features, or by the environment."""
    features = config.datasets[str(config.publish.dataset)].features or []
    named = config.publish.rows or rows_backbone(features) or os.environ.get(VARIABLE)
    return (named or DEFAULT_BACKBONE).removeprefix(ROWS_PREFIX)


def _known_synsets(classes: Sequence[ClassEntry], config: Config) -> dict[str, str]:
    """Publishing does not need WordNet. Without it, only classes with a WordNet id have a row."""
    try:
        return synsets_by_class(classes, config.wordnet)
    except InputError:
        return {entry.id: entry.synset for entry in classes if entry.synset}


def _ilsvrc_benchmark(rows: Input, excluded: set[str | None]) -> RowsBenchmark:
    synsets = [synset for synset in imagenet.ilsvrc_ids() if synset not in excluded]
    classes = [class_from_name(synset, imagenet.lemmas()[synset], "seen") for synset in synsets]
    return RowsBenchmark(rows, classes, {synset: synset for synset in synsets})


def _warn_unchecked(grid: Grid, cause: Exception) -> None:
    grid.runner.reporter.warn(f"the release cannot be scored on a classifier's rows: {cause}")
