"""Expanding a config: every corpus, embedding, recipe and model, on every data set's splits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from itertools import product
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from embeddings.recipes.recipe import Recipe
from embeddings.recipes.word_weights import Visualness
from pipeline.engine.options import MachineOptions
from pipeline.engine.runner import Runner
from pipeline.engine.stage import Reporter, Stage
from pipeline.errors import InputError
from pipeline.plugins.models import model_class
from pipeline.plugins.recipes import parts_of
from pipeline.prototypes.builder import PROTOTYPES
from pipeline.prototypes.lookup import Combined, VectorSource
from pipeline.prototypes.recipes import make_recipe
from pipeline.release.series import Series
from pipeline.release.targets import open_target
from pipeline.report.results import Cell, PrototypeSummary, RunResults, Source
from pipeline.sources.flickr.visualness.table import read_visualness
from pipeline.stages.keywords import KeywordsStage
from pipeline.stages.pairs import PairsStage, WordsStage
from pipeline.stages.prototypes import JoinedPrototypesStage, PrototypesStage
from pipeline.stages.scores import Ablation, EvaluateStage, read_scores
from pipeline.stages.seen_rows import seen_rows
from pipeline.stages.start import LATEST
from pipeline.stages.vectors import TrainStage
from pipeline.store import open_store
from pipeline.store.artifact import Artifact, Input
from pipeline.vectors.keywords import keywords_stage
from pipeline.vectors.opening import ENCODER_PREFIX, encoder_input, vectors_input
from pipeline.vectors.training import Training, plan_refresh, plan_training, run_training
from pipeline.workflows.collecting import collect_corpus, last_counts, remember_counts
from pipeline.workflows.config import Config
from pipeline.workflows.config.tables import CorpusConfig
from pipeline.workflows.corpora import import_corpus
from pipeline.workflows.release_configs import for_release
from pipeline.workflows.splits import Split, read_splits
from pipeline.workflows.visualness import measure_visualness
from pipeline.zeroshot.benchmarks import Benchmark
from zsl.errors import ModelError

ATTRIBUTES = Source(corpus=None, embedding="attributes")
ABLATION_DRAWS = 10

Done = TypeVar("Done")


class Candidate(NamedTuple):
    """One set of prototypes. Ready ones, and a data set's own attributes, have no recipe."""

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
    return Runner(
        open_store(store or config.store),
        machine.resources(),
        reporter or Reporter(),
        class_format=config.class_format,
        class_key=config.class_key,
    )


def _once(method: Callable[["Grid"], Done]) -> Callable[["Grid"], Done]:
    """Make a method of `Grid` do its work on the first call, and give the same result later."""

    @wraps(method)
    def remembering(grid: "Grid") -> Done:
        if method not in grid.done:
            grid.done[method] = method(grid)
        return grid.done[method]

    return remembering


@dataclass(frozen=True)
class Grid:
    """Each `*_stages` method lists one level, and first runs what is missing of those below it."""

    config: Config
    runner: Runner
    corpora: Mapping[str, Sequence[Artifact]] | None = None  # if they are already gathered
    tolerated: float = 0  # the share of queries, and of words to measure, that may be missing
    failures: dict[str, str] = field(default_factory=dict)  # of models and recipes, by fingerprint
    done: dict[object, Any] = field(default_factory=dict)  # by method

    def run(self) -> RunResults:
        """Run every level, and collect the scores."""
        self.read_splits()  # first, so that a mistake shows before any training
        results = RunResults(vectors={str(source): each for source, each in self.train().items()})
        for (split, source, recipe), artifact in self.build_prototypes().items():
            folder = quote(str(recipe), safe="+")  # a plug-in's name may hold any character
            results.prototypes[f"{source}/{folder}/{split.dataset}/{split.name}"] = artifact
            if split == self.first_split(split.dataset):
                results.built.append(
                    PrototypeSummary(split.dataset, source, recipe, artifact, split.classes)
                )
        for candidate, stage in self.score_stages():
            scored = self._try(stage, f"{candidate} {stage.model}")
            if not scored:
                continue
            scores = read_scores(scored)
            split, source, recipe = candidate
            if stage.ablation:
                scores["draw"] = stage.ablation.draw
            results.cells.append(Cell(split.dataset, split.name, source, recipe, scores))
        results.steps = list(self.runner.steps.values())
        results.failures = list(self.failures.values())
        return results

    def words_stages(self) -> Iterator[tuple[str, WordsStage]]:
        """One for each corpus."""
        for name, table in self.config.corpora.items():
            corpora = self.corpora[name] if self.corpora else self._gather(table, name)
            yield name, WordsStage(corpora, table.shards, table.share, self.runner.store)

    def pairs_stages(self) -> Iterator[tuple[str, PairsStage]]:
        """One for each corpus."""
        for name, words in self.words_stages():
            yield name, PairsStage(self.runner.run(words, name), self.config.corpora[name])

    def keywords_stages(self) -> Iterator[tuple[str, KeywordsStage]]:
        """One for each corpus whose keywords may be published."""
        publish = self.config.publish
        for name, counting in self.pairs_stages():
            if publish.keywords and publish.corpus in (None, name):
                pairs = self.runner.run(counting, name)
                yield name, keywords_stage(self.runner, pairs, self.config.wordnet)

    def train_stages(self) -> Iterator[tuple[Source, TrainStage]]:
        """One for each corpus and each embedding that has something to learn."""
        for source, training in self._trainings():
            if isinstance(training, TrainStage):
                yield source, training

    def _trainings(self) -> Iterator[tuple[Source, Training]]:
        thesis = self.config.is_thesis
        for corpus, counting in self.pairs_stages():
            pairs = self.runner.run(counting, corpus)
            if self.config.corpora[corpus].collect:
                remember_counts(self.runner, corpus, self.config.publish.name, pairs)
            for name, table in self.config.embeddings.items():
                source = Source(corpus, name)
                if table.start_from == LATEST:
                    series = self._own_series(corpus)
                    yield source, plan_refresh(self.runner, pairs, table, thesis, series)
                elif table.is_trained:
                    own = self._own_series(corpus) if table.start_from else None
                    target = own if isinstance(own, Series) else None
                    yield source, plan_training(self.runner, pairs, table, thesis, target)

    def _own_series(self, corpus: str) -> Series | str:
        """The series that holds a corpus's releases, or why there is none."""
        publish = self.config.publish
        if not publish.to:
            return "[publish] has no 'to'"
        # Otherwise one corpus's vectors would go on from those of another.
        if len(self.config.corpora) > 1 and publish.corpus != corpus:
            return f"[publish] does not name {corpus} as its corpus"
        name = publish.name or for_release(self.config).publish.name
        return Series(open_target(publish.to), str(name))

    def prototype_stages(
        self, learning: bool = True
    ) -> Iterator[tuple[Candidate, PrototypesStage]]:
        """One for each split, vectors and recipe. Without `learning`, those that need no images."""
        seed = self.config.evaluation.seed
        for split, source, name in product(
            self.read_splits(), self.load_vectors(), self.make_recipes()
        ):
            recipe = self.make_recipes()[name]
            if recipe.learns and not learning:
                continue
            benchmark = self.load_benchmarks()[split] if recipe.learns else None
            vectors = self.load_vectors()[source]
            stage = PrototypesStage(split.texts[name], vectors, recipe, benchmark, seed)
            yield Candidate(split, source, name), stage

    def score_stages(self) -> Iterator[tuple[Candidate, EvaluateStage]]:
        """One for each set of prototypes and each model, on the splits that have test images."""
        for split, benchmark in self.load_benchmarks().items():
            if benchmark and benchmark.can_test:
                yield from self._model_stages(split, benchmark)
                yield from self._ablation_stages(split, benchmark)

    @_once
    def read_splits(self) -> list[Split]:
        """The splits of all data sets."""
        return read_splits(self.config, self.runner)

    def first_split(self, dataset: str) -> Split:
        """The split that stands for its data set in the report and in a release."""
        return next(split for split in self.read_splits() if split.dataset == dataset)

    @_once
    def load_benchmarks(self) -> dict[Split, Benchmark | None]:
        """Each split's images, if it has any."""
        return {split: split.benchmark(self.config, self.runner) for split in self.read_splits()}

    @_once
    def train(self) -> dict[Source, Artifact]:
        """The vectors that are trained on the config's corpora."""
        plans = self._trainings()
        return {source: run_training(self.runner, plan, str(source)) for source, plan in plans}

    @_once
    def load_vectors(self) -> dict[Source, VectorSource]:
        """All vectors: ready-made, trained and combined."""
        single: dict[Source, Input] = {}
        for name, table in self.config.embeddings.items():
            if table.is_ready:
                location = table.file or f"{ENCODER_PREFIX}{table.encoder}"
                single[Source(None, name)] = vectors_input(self.runner, location)
        single.update(self.train())
        vectors: dict[Source, VectorSource] = dict(single)
        for name, table in self.config.embeddings.items():
            if table.combine:
                vectors.update(self._combined(name, table.combine, single))
        return vectors

    @_once
    def make_recipes(self) -> dict[str, Recipe]:
        """The unfitted recipes, by name."""
        visualness = self._visualness()
        return {name: make_recipe(name, self.config, visualness) for name in self.config.recipes}

    @_once
    def build_prototypes(self) -> dict[Candidate, Artifact]:
        """Every set of prototypes that a recipe builds."""
        built = {}
        for each, stage in self.prototype_stages():
            artifact = self._try(stage, f"{each.source} {each.recipe} {each.split.dataset}")
            if artifact:
                built[each] = artifact
        return built

    def visual_words(self) -> list[str]:
        """The words whose visualness some recipe needs."""
        weighted = [recipe for recipe in self.config.recipes if "visualness" in parts_of(recipe)]
        words: list[str] = []
        for split, recipe in product(self.read_splits(), weighted):
            for text in split.texts[recipe].texts:
                words += text.defining_words
        return list(dict.fromkeys(words))

    def _try(self, stage: Stage, label: str) -> Artifact | None:
        """Run a stage. If its model or recipe fails, record that, so that the others can finish."""
        if stage.fingerprint in self.failures:
            return None
        try:
            return self.runner.run(stage, label)
        except ModelError as error:
            self.failures[stage.fingerprint] = f"{label}: {error}"
            self.runner.reporter.warn(f"  failed  {label}: {error}")
            return None

    def _combined(
        self, name: str, parts: list[str], single: Mapping[Source, Input]
    ) -> Iterator[tuple[Source, Combined]]:
        """One combination, or one for each corpus if some of its parts are trained."""
        parts = [part for part in parts if not self._is_ready_prototypes(part)]
        if not parts:
            return
        trained = {part for part in parts if self.config.embeddings[part].is_trained}
        corpora: list[str | None] = list(self.config.corpora) if trained else [None]
        for corpus in corpora:
            sources = [Source(corpus if part in trained else None, part) for part in parts]
            yield Source(corpus, name), Combined(tuple(single[source] for source in sources))

    def _is_ready_prototypes(self, part: str) -> bool:
        """Whether a part of a combination has prototypes of its own, as attributes do."""
        table = self.config.embeddings.get(part)
        return table is None or bool(table.prototypes)

    def _join_ready_prototypes(
        self, files: dict[Candidate, Input | None], split: Split, benchmark: Benchmark
    ) -> None:
        """Add to each combination's prototypes those of its parts that no recipe builds."""
        for name, table in self.config.embeddings.items():
            ready = [part for part in table.combine or [] if self._is_ready_prototypes(part)]
            if not ready:
                continue
            wanted = [Candidate(split, Source(None, part), None) for part in ready]
            if not all(each in files for each in wanted):
                raise InputError(f"{name!r} combines attributes, which {split.dataset!r} lacks")
            built = [each for each in files if each.source.embedding == name]
            for candidate in built or [Candidate(split, Source(None, name), None)]:
                parts = [files[each] for each in (*wanted, candidate) if each in files]
                stage = JoinedPrototypesStage(parts, benchmark, self.config.evaluation.seed)
                files[candidate] = self.runner.run(stage, str(candidate)).file(PROTOTYPES)

    def _model_stages(
        self, split: Split, benchmark: Benchmark
    ) -> Iterator[tuple[Candidate, EvaluateStage]]:
        config = self.config
        table = config.datasets[split.dataset]
        files: dict[Candidate, Input | None] = {}
        if table.attributes:
            files[Candidate(split, ATTRIBUTES, None)] = None
        for name, embedding in config.embeddings.items():
            if embedding.prototypes:
                ready = self.runner.store.input_file(embedding.prototypes)
                files[Candidate(split, Source(None, name), None)] = ready
        for candidate, artifact in self.build_prototypes().items():
            if candidate.split == split:
                files[candidate] = artifact.file(PROTOTYPES)
        self._join_ready_prototypes(files, split, benchmark)
        models = table.models or config.models
        fit_on = config.evaluation.fit_on
        rows = {
            each: seen_rows(self.runner, benchmark, each, fit_on, config.wordnet) for each in models
        }
        for candidate, model in product(files, models):
            if model_class(model).ATTRIBUTES_ONLY and candidate.source != ATTRIBUTES:
                continue
            if model_class(model).SHARED_SPACE_ONLY and not self._may_share_space(candidate):
                continue
            stage = EvaluateStage(
                benchmark,
                files[candidate],
                model,
                config.evaluation,
                config.is_thesis,
                config.wordnet,
                rows=rows[model],
            )
            yield candidate, stage

    def _may_share_space(self, candidate: Candidate) -> bool:
        """Whether the prototypes may lie in the space of an image-text model's features."""
        embedding = self.config.embeddings.get(candidate.source.embedding)
        if embedding and embedding.encoder:
            return encoder_input(self.runner, str(embedding.encoder)).is_image_text
        return bool(embedding and embedding.prototypes)

    def _ablation_stages(
        self, split: Split, benchmark: Benchmark
    ) -> Iterator[tuple[Candidate, EvaluateStage]]:
        config = self.config
        options = config.evaluation.model_copy(update={"generalised": False, "errors": False})
        counts = config.datasets[split.dataset].attribute_counts
        for count, draw in product(counts, range(ABLATION_DRAWS)):
            stage = EvaluateStage(
                benchmark,
                None,
                "ridge-s2v",
                options,
                config.is_thesis,
                ablation=Ablation(count, draw),
            )
            yield Candidate(split, Source(None, f"{count} attributes"), None), stage

    def _visualness(self) -> Visualness | None:
        table = self.config.visualness
        if not any("visualness" in parts_of(recipe) for recipe in self.config.recipes):
            return None
        if table.file:
            return read_visualness(table.file)
        words = self.visual_words()
        classes = [entry for split in self.read_splits() for entry in split.classes]
        measured = measure_visualness(
            self.runner, words, table, table, self.config.features, classes, self.config.wordnet
        )
        if measured.shortfall and len(words) - len(measured.scores) > self.tolerated * len(words):
            raise measured.shortfall
        return measured.visualness

    def _gather(self, table: CorpusConfig, name: str) -> list[Artifact]:
        corpora = []
        if table.files:
            options = table.with_preset(self.config.is_thesis)
            corpora.append(import_corpus(self.runner, table.files, options, table.classes, name))
        if table.collect:
            pairs = last_counts(self.runner.store, name, self.config.publish.name)
            collected = collect_corpus(self.runner, table.collect, table, name, pairs=pairs)
            if collected.shortfall and collected.missing_share > self.tolerated:
                raise collected.shortfall
            if collected.corpus:
                corpora.append(collected.corpus)
        return corpora
