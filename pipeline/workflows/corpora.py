"""The steps from files or Flickr to pair counts, shared by configs and commands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.classes.queries import read_queries
from pipeline.corpus.owners import forgotten_owners, owner_key
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.locations import SourceFile, source_files
from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.options import CollectOptions
from pipeline.sources.flickr.plan import Plan
from pipeline.stages.collected import CollectedStage
from pipeline.stages.corpus import ImportOptions, ImportStage
from pipeline.stages.pairs import PairOptions, PairsStage
from pipeline.stages.words import WordsStage
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store

NAMES_IN_ERROR = 5


@dataclass(frozen=True)
class Collected:
    corpus: Artifact | None  # of the queries that are stored, if any is
    shortfall: InputError | None
    missing_share: float


def import_corpus(
    runner: Runner,
    patterns: Sequence[str],
    options: ImportOptions,
    classes: Path | None = None,
    label: str = "",
) -> Artifact:
    files = source_files(patterns, runner.store)
    return runner.run(import_stage(runner.store, files, options, classes), label)


def import_stage(
    store: Store, files: Sequence[SourceFile], options: ImportOptions, classes: Path | None
) -> ImportStage:
    names = read_queries(classes, store) if classes else []
    return ImportStage(files, options, owner_key(store), forgotten_owners(store), names)


def plan_harvest(store: Store, classes: Path, options: CollectOptions) -> Plan:
    queries = read_queries(classes, store)
    return Plan.of(queries, QueryCache.of(store, options.endpoint, owner_key(store)), options)


def collect_corpus(
    runner: Runner, classes: Path, options: CollectOptions, label: str = ""
) -> Collected:
    store, reporter = runner.store, runner.reporter
    queries, key = read_queries(classes, store), owner_key(store)
    cache = QueryCache.of(store, options.endpoint, key)
    plan, failures = Plan.of(queries, cache, options), {}
    if plan.queries and options.max_calls != 0:
        from pipeline.sources.flickr.harvest import Harvest

        harvest = Harvest(plan, cache, key, reporter)
        reporter.tell(str(plan))
        with reporter.running(f"collect {label}".strip()) as progress:
            harvest.run(progress)
        reporter.tell(f"calls made: {harvest.quota.spent:,}")
        failures = harvest.failures

    missing = [query for query in queries if not cache.find(query, options.limit)]
    # Until a raised limit is reached, the photos stored under the old one stand in.
    found = {query: cache.find(query, options.limit) or cache.find(query, 1) for query in queries}
    entries = {query: entry for query, entry in found.items() if entry}
    stage = CollectedStage(cache, entries, missing, options.limit, key)
    corpus = runner.run(stage, label) if entries else None
    return Collected(corpus, shortfall(missing, failures), len(missing) / len(queries))


def count_pairs(
    runner: Runner,
    corpora: Sequence[Artifact],
    options: PairOptions,
    label: str = "",
    shards: int | None = None,
) -> Artifact:
    words = runner.run(WordsStage(corpora, shards, options.share), label)
    return runner.run(PairsStage(words, options), label)


def shortfall(missing: list[str], failures: dict[str, str]) -> InputError | None:
    causes = []
    if failures:
        named = [f"{query!r} ({cause})" for query, cause in sorted(failures.items())]
        more = ", ..." * (len(named) > NAMES_IN_ERROR)
        causes.append(
            f"queries that failed ({len(named):,}): {', '.join(named[:NAMES_IN_ERROR])}{more}"
        )
    if unreached := len(set(missing) - failures.keys()):
        causes.append(f"queries that this run had no calls left for: {unreached:,}")
    if not causes:
        return None
    return InputError(f"the harvest is incomplete; {'; '.join(causes)}; run it again to go on")
