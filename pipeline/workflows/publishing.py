"""Publishing a config's best result, or ready-made vectors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from embeddings.errors import EmbeddingError
from embeddings.recipes.word_weights import Visualness
from pipeline.classes.reading import ClassListOptions, read_classes
from pipeline.diff.comparing import DiffOptions, compare
from pipeline.engine.options import MachineOptions
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Reporter
from pipeline.errors import InputError
from pipeline.plugins.recipes import parts_of, plain_recipe
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.prototypes.lookup import Combined, Encoder
from pipeline.prototypes.recipes import RecipeOptions, make_recipe
from pipeline.prototypes.texts import ClassTexts
from pipeline.publishing.publisher import Published, Publisher, Submission
from pipeline.release.forgotten import mark_stale_releases
from pipeline.release.loading import StoredRelease, locate
from pipeline.release.series import Series, series_name, series_name_for
from pipeline.release.targets import open_target
from pipeline.report.results import Cell, RunResults, Source, require_complete
from pipeline.sources.flickr.plan import VisualnessOptions
from pipeline.stages.benchmarks import partial_benchmark, rows_backbone
from pipeline.stages.features import FeatureOptions
from pipeline.stages.prototypes import PrototypesStage
from pipeline.stages.scores import EvaluateOptions, EvaluateStage, read_scores
from pipeline.store.artifact import Given
from pipeline.store.lineage import is_stale
from pipeline.vectors.opening import VectorLocation, vectors_input
from pipeline.workflows.config import Config
from pipeline.workflows.config.tables import PublishConfig
from pipeline.workflows.grid import Candidate, Grid, runner_for
from pipeline.workflows.release_configs import NO_ENCODER, NO_TARGET, for_quick_release, for_release
from pipeline.workflows.visualness import from_flickr

CONFIG_OR_VECTORS = (
    "`quick` takes a config, and a config names its features in [datasets.NAME], not by `features`"
)
READY_MADE = Source(corpus=None, embedding="vectors")
MAX_LISTED = 1000  # of the words or classes that were gained, and of those that were lost


def publish_config(
    config: Config,
    flags: PublishConfig,
    machine: MachineOptions,
    reporter: Reporter,
    *,
    classes: Given | None,
    name: str | None,
    quick: bool,
    lists: ClassListOptions,
) -> Published:
    """Run a config with a command's flags in the place of its keys, and publish its best result."""
    changes = lists.model_dump(exclude_unset=True)
    changes["publish"] = config.publish.model_copy(update=flags.model_dump(exclude_unset=True))
    if flags.recipe:
        changes["recipes"] = [flags.recipe]
    config = config.model_copy(update=changes)
    base = None
    if quick:
        config, base = for_quick_release(config, classes, name)
    else:
        config = for_release(config, classes, name)
    grid = Grid(config, runner_for(config, machine.store, machine.threads, reporter))
    published = publish_grid(grid, base, repair=True)
    if published.is_new and not quick:
        report_release(grid, published.series, published.version)
    return published


def publish_grid(grid: Grid, base: StoredRelease | None = None, repair: bool = False) -> Published:
    """Run a grid whose config is from `for_release`, and publish its best prototypes."""
    config = grid.config
    options = config.publish
    series = Series(open_target(str(options.to)), str(options.name))
    mark_stale_releases(grid.runner.store, series)  # before a training starts from one of them
    results = grid.run()
    require_complete(results.failures)
    split = grid.first_split(str(options.dataset))
    submissions = []
    for candidate, stage in grid.prototype_stages():
        if candidate.split == split and _is_allowed(grid, candidate):
            scores = results.scores_of(candidate.source, candidate.recipe)
            submissions.append(Submission(str(candidate), stage, *scores))
    if not submissions:
        raise InputError("no word vectors match the corpus, embedding and recipe of [publish]")
    features = config.datasets[split.dataset].features or []
    options = options.model_copy(update={"rows": options.rows or rows_backbone(features)})
    recipes = grid.make_recipes()
    publisher = Publisher(grid.runner, series, options, config.wordnet, recipes, base, repair)
    return publisher.publish(submissions, grid.load_benchmarks()[split])


def publish_vectors(
    runner: Runner,
    vectors: VectorLocation,
    classes: Given | None,
    features: Sequence[Given],
    options: PublishConfig,
    name: str | None,
) -> Published:
    """Build prototypes from ready-made vectors, score them on any features, and publish both."""
    if not classes:
        raise InputError("vectors are published with `classes`")
    if not options.to:
        raise InputError(NO_TARGET)
    name = series_name(name or series_name_for(classes.stem))
    entries = read_classes(classes, runner)
    source = vectors_input(runner, vectors)
    if isinstance(source, Encoder):
        raise InputError(NO_ENCODER)
    backbone = rows_backbone(features)
    files = [runner.store.input_file(each) for each in features if not backbone]
    images = partial_benchmark(runner, backbone or files, entries, None)

    recipe_name = options.recipe or "name"
    texts = ClassTexts.of(entries, plain_recipe(recipe_name), None)
    recipe = make_recipe(recipe_name, RecipeOptions(), _visualness(runner, recipe_name, texts))
    stage = PrototypesStage(texts, source, recipe, images)
    label = f"{READY_MADE} {recipe_name} {name}"
    results = RunResults()
    if images and images.can_test:
        prototypes = runner.run(stage, label).file(PROTOTYPES)
        scoring = EvaluateStage(images, prototypes, options.model, EvaluateOptions(), thesis=False)
        scores = read_scores(runner.run(scoring, f"{label} {options.model}"))
        results.cells.append(Cell(name, classes.stem, READY_MADE, recipe_name, scores))
    submission = Submission(label, stage, *results.scores_of(READY_MADE, recipe_name))
    options = options.model_copy(update={"rows": options.rows or backbone})
    series = Series(open_target(str(options.to)), name)
    publisher = Publisher(runner, series, options, recipes={recipe_name: recipe})
    return publisher.publish([submission], images)


def _visualness(runner: Runner, recipe: str, texts: ClassTexts) -> Visualness | None:
    if "visualness" not in parts_of(recipe):
        return None
    words = list(dict.fromkeys(word for text in texts.texts for word in text.defining_words))
    measured = from_flickr(runner, words, VisualnessOptions(), FeatureOptions())
    if measured.shortfall:
        raise measured.shortfall
    return measured.visualness


def _is_allowed(grid: Grid, candidate: Candidate) -> bool:
    options = grid.config.publish
    return (
        not isinstance(grid.load_vectors()[candidate.source], Encoder | Combined)
        and options.corpus in (None, candidate.source.corpus)
        and options.embedding in (None, candidate.source.embedding)
        and options.recipe in (None, candidate.recipe)
    )


def report_release(grid: Grid, series: Series, version: int) -> None:
    """Write the run's report into the store, if the release can be compared with one before it."""
    runner = grid.runner
    try:
        comparison = _comparison(runner, series, version)
    except (InputError, EmbeddingError, OSError) as error:  # the release is out, whatever fails
        runner.reporter.warn(f"v{version} is not compared with the release before it: {error}")
        return
    if comparison:
        results = replace(grid.run(), comparison=comparison)
        page = results.store_report(runner.store, series.name)
        runner.reporter.info(f"report: {runner.store.locate(page)}")


def _comparison(runner: Runner, series: Series, version: int) -> dict[str, Any] | None:
    parent = locate(f"{series}/v{version}").about().get("parent")
    previous = parent["version"] if parent else series.index().before(version)
    if not previous:
        return None
    earlier = f"{series}/v{previous}"
    vectors = runner.store.input_artifact(locate(earlier).vectors_folder(), "vectors")
    if is_stale(runner.store, vectors.manifest):  # the words that it lost would be that owner's
        raise InputError(f"{earlier} was trained on a forgotten owner's records")

    found = compare(runner, earlier, f"{series}/v{version}", DiffOptions())
    # A report is passed around, so it holds no paths of this machine.
    found["a"]["location"] = f"{series.name}/v{previous}"
    found["b"]["location"] = f"{series.name}/v{version}"
    for kind in ("words", "classes"):
        for change in ("gained", "lost"):
            found[kind][change] = found[kind][change][:MAX_LISTED]
    return found
