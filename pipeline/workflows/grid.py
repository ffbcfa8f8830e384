"""Expanding a config: every corpus, embedding, recipe and model, on every data set's splits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from embeddings.recipes.recipe import Recipe
from embeddings.recipes.visualness import Visualness
from pipeline.engine.options import MachineOptions
from pipeline.engine.reporter import Reporter
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.report.results import Built, Cell, Results, Source
from pipeline.sources.flickr.visualness.table import read_visualness
from pipeline.stages.pairs import PairsStage
from pipeline.stages.prototypes import PROTOTYPES, PrototypesStage
from pipeline.stages.scores import Ablation, EvaluateStage, read_scores
from pipeline.stages.vectors import TrainStage
from pipeline.stages.words import WordsStage
from pipeline.store import open_store
from pipeline.store.artifact import Artifact, Input
from pipeline.store.lineage import is_stale, mark_current
from pipeline.workflows.config import Config, CorpusConfig
from pipeline.workflows.corpora import collect_corpus, import_corpus
from pipeline.workflows.inputs import ENCODER_PREFIX, make_recipe, vectors_input
from pipeline.workflows.splits import Split, read_splits
from pipeline.workflows.visualness import from_flickr, from_folders
from pipeline.zeroshot.benchmarks import Benchmark
from pipeline.zeroshot.lookup import Combined, Vectors
from zsl.models import MODELS

ATTRIBUTES = Source(corpus=None, embedding="attributes")
ABLATION_DRAWS = 10


class Candidate(NamedTuple):
    """One set of prototypes. A data set's own attributes have no recipe."""

    split: Split
    source: Source
    recipe: str | None

    def __str__(self) -> str:
        words = [str(self.source), self.recipe, f"{self.split.dataset}/{self.split.name}"]
        return " ".join(filter(None, words))


def runner_for(
    config: Config, store: str | None, threads: int | None, reporter: Reporter | None = None
) -> Runner:
    """A runner with the config's store and threads, unless the caller overrides them."""
    threads = config.threads if threads is None else threads
    machine = MachineOptions.from_flags(threads=threads, memory=config.memory)
    return Runner(open_store(store or config.store), machine.resources(), reporter or Reporter())


def train_vectors(runner: Runner, stage: TrainStage, label: str) -> Artifact:
    if is_stale(runner.store, stage.pairs.manifest):
        raise InputError(
            f"{stage.pairs.home} is stale: it counts a forgotten owner; run `tagvec pairs` again"
        )
    vectors = runner.run(stage, label)
    mark_current(runner.store, vectors.manifest)  # the counts may be the same without that owner
    return vectors


def run_grid(config: Config, runner: Runner) -> Results:
    return Grid(config, runner).run()


@dataclass(frozen=True)
class Grid:
    """Each `*_stages` method lists one level, and first runs what is missing of those below it."""

    config: Config
    runner: Runner
    corpora: Mapping[str, Sequence[Artifact]] | None = None  # if they are already gathered
    tolerated: float = 0  # the share of queries, and of words to measure, that may be missing

    def run(self) -> Results:
        _ = self.splits  # first, so that a mistake shows before any training
        results = Results(vectors={str(source): each for source, each in self.trained.items()})
        for (split, source, recipe), artifact in self.prototypes.items():
            results.prototypes[f"{source}/{recipe}/{split.dataset}/{split.name}"] = artifact
            if split == next(each for each in self.splits if each.dataset == split.dataset):
                results.built.append(Built(split.dataset, source, recipe, artifact, split.classes))
        for candidate, stage in self.score_stages():
            scores = read_scores(self.runner.run(stage, f"{candidate} {stage.model}"))
            split, source, recipe = candidate
            if stage.ablation:
                scores["draw"] = stage.ablation.draw
            results.cells.append(Cell(split.dataset, split.name, source, recipe, scores))
        results.steps = list(self.runner.steps.values())
        return results

    def words_stages(self) -> Iterator[tuple[str, WordsStage]]:
        for name, table in self.config.corpora.items():
            corpora = self.corpora[name] if self.corpora else self._gather(table, name)
            yield name, WordsStage(corpora, table.shards, table.share)

    def pairs_stages(self) -> Iterator[tuple[str, PairsStage]]:
        for name, words in self.words_stages():
            yield name, PairsStage(self.runner.run(words, name), self.config.corpora[name])

    def train_stages(self) -> Iterator[tuple[Source, TrainStage]]:
        for corpus, counting in self.pairs_stages():
            pairs = self.runner.run(counting, corpus)
            for name, table in self.config.embeddings.items():
                if table.is_trained:
                    yield Source(corpus, name), TrainStage(pairs, table, self._is_thesis)

    def prototype_stages(
        self, learning: bool = True
    ) -> Iterator[tuple[Candidate, PrototypesStage]]:
        """Without `learning`, only those that need no images."""
        for split, source, name in product(self.splits, self.vectors, self.recipes):
            recipe, seed = self.recipes[name], self.config.evaluation.seed
            if learning or not recipe.learns:
                teacher = self.benchmarks[split] if recipe.learns else None
                stage = PrototypesStage(
                    split.texts[name], self.vectors[source], recipe, teacher, seed
                )
                yield Candidate(split, source, name), stage

    def score_stages(self) -> Iterator[tuple[Candidate, EvaluateStage]]:
        for split, benchmark in self.benchmarks.items():
            table = self.config.datasets[split.dataset]
            if benchmark is None or not benchmark.can_test:
                continue
            files: dict[Candidate, Input | None] = {}
            if table.attributes:
                files[Candidate(split, ATTRIBUTES, None)] = None
            for candidate, artifact in self.prototypes.items():
                if candidate.split == split:
                    files[candidate] = artifact.file(PROTOTYPES)
            options, how = self.config.evaluation, (self._is_thesis, self.config.wordnet)
            for candidate, model in product(files, table.models or self.config.models):
                if candidate.source == ATTRIBUTES or not MODELS[model].ATTRIBUTES_ONLY:
                    yield (
                        candidate,
                        EvaluateStage(benchmark, files[candidate], model, options, *how),
                    )
            plain = options.model_copy(update={"generalised": False, "errors": False})
            for count, draw in product(table.attribute_counts, range(ABLATION_DRAWS)):
                stage = EvaluateStage(
                    benchmark, None, "ridge-s2v", plain, *how, Ablation(count, draw)
                )
                yield Candidate(split, Source(None, f"{count} attributes"), None), stage

    @cached_property
    def splits(self) -> list[Split]:
        return read_splits(self.config, self.runner.store)

    @cached_property
    def benchmarks(self) -> dict[Split, Benchmark | None]:
        return {split: split.benchmark(self.config, self.runner) for split in self.splits}

    @cached_property
    def trained(self) -> dict[Source, Artifact]:
        stages = self.train_stages()
        return {source: train_vectors(self.runner, stage, str(source)) for source, stage in stages}

    @cached_property
    def vectors(self) -> dict[Source, Vectors]:
        ready = {
            Source(None, name): table.file or f"{ENCODER_PREFIX}{table.encoder}"
            for name, table in self.config.embeddings.items()
            if table.is_ready
        }
        plain = {key: vectors_input(self.runner, at) for key, at in ready.items()} | self.trained
        vectors: dict[Source, Vectors] = {**plain}
        tables = self.config.embeddings
        for name, table in tables.items():
            if parts := table.combine:
                is_trained = any(tables[part].is_trained for part in parts)
                for corpus in [*self.config.corpora] if is_trained else [None]:
                    own = (Source(corpus if tables[p].is_trained else None, p) for p in parts)
                    vectors[Source(corpus, name)] = Combined(tuple(plain[each] for each in own))
        return vectors

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        visualness = self._visualness()
        return {name: make_recipe(name, self.config, visualness) for name in self.config.recipes}

    @cached_property
    def prototypes(self) -> dict[Candidate, Artifact]:
        return {
            each: self.runner.run(stage, f"{each.source} {each.recipe} {each.split.dataset}")
            for each, stage in self.prototype_stages()
        }

    def visual_words(self) -> list[str]:
        """The words whose visualness some recipe needs."""
        weighted = [recipe for recipe in self.config.recipes if "visualness" in recipe]
        texts = (t for split, r in product(self.splits, weighted) for t in split.texts[r].texts)
        return list(dict.fromkeys(word for text in texts for word in text.defining_words))

    @property
    def _is_thesis(self) -> bool:
        return self.config.preset == "thesis"

    def _visualness(self) -> Visualness | None:
        table, features = self.config.visualness, self.config.features
        if not any("visualness" in recipe for recipe in self.config.recipes):
            return None
        if table.file:
            return read_visualness(table.file)
        words = self.visual_words()
        if table.images:
            return from_folders(self.runner, table.images, words, table, features).visualness
        measured = from_flickr(self.runner, words, table, features)
        if measured.shortfall and len(words) - len(measured.scores) > self.tolerated * len(words):
            raise measured.shortfall
        return measured.visualness

    def _gather(self, table: CorpusConfig, name: str) -> list[Artifact]:
        corpora = []
        if table.files:
            corpora.append(import_corpus(self.runner, table.files, table, table.classes, name))
        if table.collect:
            collected = collect_corpus(self.runner, table.collect, table, name)
            if collected.shortfall and collected.missing_share > self.tolerated:
                raise collected.shortfall
            corpora += filter(None, [collected.corpus])
        return corpora
