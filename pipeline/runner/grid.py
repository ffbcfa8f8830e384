"""Expanding a config: every corpus, embedding, recipe and model, on every data set's splits."""

from itertools import product
from pathlib import Path

from pipeline.classes.benchmarks import Benchmark, FeaturesBenchmark, Xlsa17Benchmark
from pipeline.classes.class_list import ClassEntry, read_class_list
from pipeline.errors import InputError
from pipeline.report.results import Cell, Results, Source
from pipeline.runner.config import Config, CorpusConfig, DatasetConfig
from pipeline.runner.corpora import collect_corpus, count_pairs, import_corpus
from pipeline.runner.executor import Runner
from pipeline.runner.options import MachineOptions, TrainOptions
from pipeline.runner.reporter import Reporter
from pipeline.stages.prototypes import PROTOTYPES, PrototypesStage
from pipeline.stages.scores import EvaluateStage, read_scores
from pipeline.stages.vectors import TrainStage
from pipeline.store import open_store
from pipeline.store.artifact import Artifact, Input
from pipeline.store.lineage import is_stale, mark_current
from pipeline.store.local import Store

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


def vectors_input(runner: Runner, path: Path) -> Input:
    if not path.is_dir():
        return runner.store.input_file(path)
    vectors = runner.store.input_artifact(path, "vectors")
    if is_stale(runner.store, vectors.manifest):
        runner.reporter.warn(f"{path} is stale: it was trained on a forgotten owner's records")
    return vectors


def run_grid(config: Config, runner: Runner) -> Results:
    # Class lists are read first, so that a mistake in one shows before any training.
    splits = {name: _splits(table, runner.store) for name, table in config.datasets.items()}
    thesis = config.preset == "thesis"
    results = Results()
    vectors = _vectors(config, runner, results)

    for name, table in config.datasets.items():
        for split, classes, benchmark in splits[name]:
            candidates: dict[tuple[Source, str | None], Input | None] = {}
            if table.attributes:
                candidates[ATTRIBUTES, None] = None
            for source, recipe in product(vectors, config.recipes):
                stage = PrototypesStage(classes, vectors[source], recipe)
                artifact = runner.run(stage, f"{source} {recipe} {name}")
                results.prototypes[f"{source}/{recipe}/{name}/{split}"] = artifact
                candidates[source, recipe] = artifact.file(PROTOTYPES)
            if benchmark is None:
                continue
            for (source, used), model in product(candidates, table.models or config.models):
                scoring = EvaluateStage(
                    benchmark, candidates[source, used], model, config.evaluation, thesis
                )
                label = " ".join(filter(None, [str(source), used, f"{name}/{split}", model]))
                scores = read_scores(runner.run(scoring, label))
                results.cells.append(Cell(name, split, source, used, scores))
    results.steps = list(runner.steps.values())
    return results


def _vectors(config: Config, runner: Runner, results: Results) -> dict[Source, Input]:
    vectors = {
        Source(None, name): vectors_input(runner, table.file)
        for name, table in config.embeddings.items()
        if table.file
    }
    for corpus_name, corpus in config.corpora.items():
        pairs = count_pairs(runner, _corpora(runner, corpus, corpus_name), corpus, corpus_name)
        for name, table in config.embeddings.items():
            if not table.file:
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


def _splits(
    table: DatasetConfig, store: Store
) -> list[tuple[str, list[ClassEntry], Benchmark | None]]:
    """Each split's name, its classes, and its images if there are any to score on."""
    if table.xlsa17:
        benchmark: Benchmark = Xlsa17Benchmark(table.xlsa17, store)
        return [("proposed", benchmark.classes(), benchmark)]
    paths = table.classes or []
    stems = [path.stem for path in paths]
    splits: list[tuple[str, list[ClassEntry], Benchmark | None]] = []
    for number, path in enumerate(paths, start=1):
        name = path.stem if stems.count(path.stem) == 1 else f"{path.stem}-{number}"
        scored = FeaturesBenchmark(table.features, path, store) if table.features else None
        splits.append((name, scored.classes() if scored else read_class_list(path), scored))
    return splits
