"""From files or Flickr to a corpus, and from corpora to pair counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.classes.queries import read_queries
from pipeline.corpus.cleaning import count_records_of, remove_owners
from pipeline.corpus.owners import forgotten_owners, owner_key
from pipeline.corpus.preview import preview_corpus
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.files.locations import SourceFile, source_files
from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.options import CollectOptions
from pipeline.sources.flickr.plan import Plan
from pipeline.stages.collected import CollectedStage
from pipeline.stages.corpus import ImportOptions, ImportStage
from pipeline.stages.pairs import PairOptions, PairsStage
from pipeline.stages.wiki_queries import QUERIES, WikiQueriesStage
from pipeline.stages.words import WordsStage
from pipeline.store.artifact import Artifact
from pipeline.store.local import Store
from pipeline.store.output_file import OutputFile
from pipeline.store.output_folder import (
    check_destination,
    write_artifact,
)
from pipeline.workflows.forgetting import remember_copy

NAMES_IN_ERROR = 5


@dataclass(frozen=True)
class Collected:
    """What a harvest has so far. Its `shortfall` says why that is not everything."""

    corpus: Artifact | None  # of the queries that are stored, if any is
    shortfall: InputError | None
    missing_share: float


def import_corpus(
    runner: Runner,
    patterns: Sequence[str],
    options: ImportOptions,
    classes: Path | None = None,
    label: str = "",
    out: Path | None = None,
) -> Artifact:
    """Turn files into a corpus. With `classes`, only records that mention one are kept."""
    if out:
        check_destination(out, "corpus")
    files = source_files(patterns, runner.store)
    stage = import_stage(runner, files, options, classes)
    is_new = not runner.store.find(stage.KIND, stage.fingerprint)
    corpus = runner.run(stage, label)
    if out or is_new:
        _show(runner, corpus)
    if out:
        _copy_corpus(runner.store, corpus, out)
    return corpus


def import_stage(
    runner: Runner, files: Sequence[SourceFile], options: ImportOptions, classes: Path | None
) -> ImportStage:
    """The stage that imports files under this store's owner key."""
    store = runner.store
    names = read_queries(classes, runner) if classes else []
    return ImportStage(files, options, owner_key(store), forgotten_owners(store), names)


def plan_harvest(runner: Runner, classes: Path, options: CollectOptions) -> Plan:
    """Which of a class list's queries still need calls to Flickr."""
    store = runner.store
    queries = read_queries(classes, runner)
    return Plan.of(queries, QueryCache.of(store, options.endpoint, owner_key(store)), options)


def collect_corpus(
    runner: Runner, classes: Path, options: CollectOptions, label: str = "", out: Path | None = None
) -> Collected:
    """Search Flickr for the queries that the store lacks, and make a corpus of all it has."""
    if out:
        check_destination(out, "corpus")
    queries = read_queries(classes, runner)
    key = owner_key(runner.store)
    cache = QueryCache.of(runner.store, options.endpoint, key)
    failures = _harvest(runner, Plan.of(queries, cache, options), cache, label)

    missing = []
    entries = {}
    for query in queries:
        entry = cache.find(query, options.limit)
        if not entry:
            missing.append(query)
            # Until a raised limit is reached, the photos stored under the old one stand in.
            entry = cache.find(query, 1)
        if entry:
            entries[query] = entry

    corpus = None
    if entries:
        corpus = runner.run(CollectedStage(cache, entries, missing, options.limit, key), label)
        if out:
            _copy_corpus(runner.store, corpus, out)
    elif out:
        runner.reporter.warn(f"no query is finished, so {out} was not written")
    return Collected(corpus, _shortfall(missing, failures), len(missing) / len(queries))


def list_wiki_queries(runner: Runner, dumps: Sequence[str], top: int, out: Path) -> None:
    """Write the most linked titles of a Wikipedia dump as a query list."""
    output = OutputFile(out, runner.store, *dumps)
    queries = runner.run(WikiQueriesStage(source_files(dumps, runner.store), top), "")
    output.copy_from(queries.path / QUERIES)


def count_pairs(
    runner: Runner, folders: Sequence[Path], options: PairOptions, out: Path
) -> Artifact:
    """Count the word pairs of corpus folders, leaving out forgotten owners."""
    check_destination(out, "pairs")
    forgotten = forgotten_owners(runner.store)
    corpora = []
    for folder in folders:
        corpus = runner.store.input_artifact(folder, "corpus")
        if count_records_of(corpus, forgotten):
            runner.reporter.warn(f"{corpus.home} holds forgotten owners, who are not counted")
            corpus = remove_owners(runner.store, corpus, forgotten)
        _show(runner, corpus)
        corpora.append(corpus)
    words = runner.run(WordsStage(corpora, options.shards, options.share), "")
    pairs = runner.run(PairsStage(words, options), "")
    write_artifact(pairs, out)
    return pairs


def _show(runner: Runner, corpus: Artifact) -> None:
    for line in preview_corpus(corpus):
        runner.reporter.info(line)


def _copy_corpus(store: Store, corpus: Artifact, out: Path) -> None:
    remember_copy(store, out)
    write_artifact(corpus, out)


def _harvest(runner: Runner, plan: Plan, cache: QueryCache, label: str) -> dict[str, str]:
    """Make the plan's calls. Returns why each query that failed did."""
    if not plan.queries or plan.options.max_calls == 0:
        return {}
    from pipeline.sources.flickr.harvest import Harvest

    reporter = runner.reporter
    harvest = Harvest(plan, cache, owner_key(runner.store), reporter)
    reporter.info(str(plan))
    with reporter.running(f"collect {label}".strip()) as progress:
        harvest.run(progress)
    reporter.info(f"calls made: {harvest.quota.spent:,}")
    return harvest.failures


def _shortfall(missing: list[str], failures: dict[str, str]) -> InputError | None:
    causes = []
    if failures:
        named = [f"{query!r} ({cause})" for query, cause in sorted(failures.items())]
        shown = ", ".join(named[:NAMES_IN_ERROR])
        if len(named) > NAMES_IN_ERROR:
            shown += ", ..."
        causes.append(f"queries that failed ({len(named):,}): {shown}")
    unreached = set(missing) - failures.keys()
    if unreached:
        causes.append(f"queries that this run had no calls left for: {len(unreached):,}")
    if not causes:
        return None
    return InputError(f"the harvest is incomplete; {'; '.join(causes)}; run it again to go on")
