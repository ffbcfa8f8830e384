"""Expanding a config: every corpus, embedding, recipe and model, on every data set's splits."""

from itertools import product

from embeddings.recipes.recipe import Recipe
from embeddings.recipes.visualness import Visualness
from pipeline.errors import InputError
from pipeline.report.results import Cell, Results, Source
from pipeline.runner.config import Config, CorpusConfig
from pipeline.runner.corpora import collect_corpus, count_pairs, import_corpus
from pipeline.runner.executor import Runner
from pipeline.runner.inputs import ENCODER_PREFIX, make_recipe, vectors_input
from pipeline.runner.options import MachineOptions, TrainOptions
from pipeline.runner.reporter import Reporter
from pipeline.runner.splits import Split, read_splits
from pipeline.stages.prototypes import PROTOTYPES, PrototypesStage
from pipeline.stages.scores import EvaluateStage, read_scores
from pipeline.stages.vectors import TrainStage
from pipeline.store import open_store
from pipeline.store.artifact import Artifact, Input
from pipeline.store.lineage import is_stale, mark_current
from pipeline.visualness.measuring import from_flickr, from_folders
from pipeline.visualness.table import read_visualness

ATTRIBUTES = Source(corpus=None, embedding="attributes")


def runner_for(
    config: Config, store: str | None, threads: int | None, reporter: Reporter | None = None
) -> Runner:
    """A runner with the config's store and threads, unless the caller overrides them."""
    threads = config.threads if threads is None else threads
    machine = MachineOptions.from_flags(threads=threads, memory=config.memory)
    return Runner(open_store(store or config.store), machine.resources(), reporter or Reporter())


def train_vectors(
    runner: Runner, pairs: Artifact, options: TrainOptions, thesis: bool, label: str
) -> Artifact:
    if is_stale(runner.store, pairs.manifest):
        raise InputError(
            f"{pairs.home} is stale: it counts a forgotten owner; run `tagvec pairs` again"
        )
    vectors = runner.run(TrainStage(pairs, options, thesis), label)
    mark_current(runner.store, vectors.manifest)  # the counts may be the same without that owner
    return vectors


def run_grid(config: Config, runner: Runner) -> Results:
    splits = read_splits(config, runner.store)  # first, so that a mistake shows before any training
    results = Results()
    vectors = _vectors(config, runner, results)
    visualness = _visualness(config, runner, splits)
    recipes = {name: make_recipe(name, config, visualness) for name in config.recipes}
    for split in splits:
        _score_split(config, runner, split, vectors, recipes, results)
    results.steps = list(runner.steps.values())
    return results


def _score_split(
    config: Config,
    runner: Runner,
    split: Split,
    vectors: dict[Source, Input],
    recipes: dict[str, Recipe],
    results: Results,
) -> None:
    name, table = split.dataset, config.datasets[split.dataset]
    benchmark = split.benchmark(config, runner)
    candidates: dict[tuple[Source, str | None], Input | None] = {}
    if table.attributes:
        candidates[ATTRIBUTES, None] = None
    for source, recipe in product(vectors, recipes):
        stage = PrototypesStage(
            split.texts[recipe], vectors[source], recipes[recipe], benchmark, config.evaluation.seed
        )
        artifact = runner.run(stage, f"{source} {recipe} {name}")
        results.prototypes[f"{source}/{recipe}/{name}/{split.name}"] = artifact
        candidates[source, recipe] = artifact.file(PROTOTYPES)
    if benchmark is None:
        return
    thesis = config.preset == "thesis"
    for (source, used), model in product(candidates, table.models or config.models):
        scoring = EvaluateStage(
            benchmark, candidates[source, used], model, config.evaluation, thesis
        )
        label = " ".join(filter(None, [str(source), used, f"{name}/{split.name}", model]))
        scores = read_scores(runner.run(scoring, label))
        results.cells.append(Cell(name, split.name, source, used, scores))


def _visualness(config: Config, runner: Runner, splits: list[Split]) -> Visualness | None:
    table = config.visualness
    weighted = [recipe for recipe in config.recipes if "visualness" in recipe]
    if not weighted:
        return None
    if table.file:
        return read_visualness(table.file)
    texts = (
        text for split, recipe in product(splits, weighted) for text in split.texts[recipe].texts
    )
    words = list(dict.fromkeys(word for text in texts for word in text.defining_words))
    if table.images:
        return from_folders(runner, table.images, words, table, config.features).visualness
    measured = from_flickr(runner, words, table, config.features)
    if measured.shortfall:
        raise measured.shortfall
    return measured.visualness


def _vectors(config: Config, runner: Runner, results: Results) -> dict[Source, Input]:
    vectors = {
        Source(None, name): vectors_input(runner, table.file or f"{ENCODER_PREFIX}{table.encoder}")
        for name, table in config.embeddings.items()
        if table.is_ready
    }
    for corpus_name, corpus in config.corpora.items():
        pairs = count_pairs(runner, _corpora(runner, corpus, corpus_name), corpus, corpus_name)
        for name, table in config.embeddings.items():
            if not table.is_ready:
                source = Source(corpus_name, name)
                trained = train_vectors(
                    runner, pairs, table, config.preset == "thesis", str(source)
                )
                vectors[source] = results.vectors[str(source)] = trained
    return vectors


def _corpora(runner: Runner, table: CorpusConfig, name: str) -> list[Artifact]:
    corpora = (
        [import_corpus(runner, table.files, table, table.classes, name)] if table.files else []
    )
    if table.collect:
        collected = collect_corpus(runner, table.collect, table, name)
        if collected.shortfall:
            raise collected.shortfall
        corpora += filter(None, [collected.corpus])
    return corpora
