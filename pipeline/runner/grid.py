"""Expanding a config: every corpus, embedding, recipe and model, on every data set's splits."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from pipeline.classes.benchmarks import Benchmark, FeaturesBenchmark, Xlsa17Benchmark
from pipeline.classes.class_list import ClassEntry, read_class_list
from pipeline.corpus.owners import owner_key
from pipeline.report.results import Cell, Results, Source
from pipeline.runner.config import Config, DatasetConfig
from pipeline.runner.executor import Reporter, Runner
from pipeline.runner.options import ImportOptions, MachineOptions, PairOptions
from pipeline.stages.corpus import ImportStage
from pipeline.stages.pairs import PairsStage
from pipeline.stages.prototypes import PROTOTYPES, PrototypesStage
from pipeline.stages.scores import EvaluateStage, read_scores
from pipeline.stages.vectors import TrainStage
from pipeline.stages.words import WordsStage
from pipeline.store import open_store
from pipeline.store.artifact import Artifact, Input
from pipeline.store.local import Store

ATTRIBUTES = Source(corpus=None, embedding="attributes")


def runner_for(
    config: Config, store: str | None, threads: int | None, reporter: Reporter | None = None
) -> Runner:
    """A runner with the config's store and threads, unless the caller overrides them."""
    threads = config.threads if threads is None else threads
    machine = MachineOptions.from_flags(threads=threads, memory=config.memory)
    return Runner(open_store(store or config.store), machine.resources(), reporter or Reporter())


def import_corpus(
    runner: Runner, files: Sequence[Path], options: ImportOptions, label: str = ""
) -> Artifact:
    inputs = [runner.store.input_file(file) for file in files]
    return runner.run(ImportStage(inputs, options, owner_key(runner.store)), label)


def count_pairs(
    runner: Runner,
    corpora: Sequence[Artifact],
    options: PairOptions,
    label: str = "",
    shards: int | None = None,
) -> Artifact:
    return runner.run(PairsStage(runner.run(WordsStage(corpora, shards), label), options), label)


def vectors_input(store: Store, path: Path) -> Input:
    return store.input_artifact(path, "vectors") if path.is_dir() else store.input_file(path)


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
        Source(None, name): vectors_input(runner.store, table.file)
        for name, table in config.embeddings.items()
        if table.file
    }
    for corpus_name, corpus in config.corpora.items():
        imported = import_corpus(runner, corpus.files, corpus, corpus_name)
        pairs = count_pairs(runner, [imported], corpus, corpus_name)
        for name, table in config.embeddings.items():
            if not table.file:
                source = Source(corpus_name, name)
                stage = TrainStage(pairs, table, config.preset == "thesis")
                vectors[source] = results.vectors[str(source)] = runner.run(stage, str(source))
    return vectors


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
