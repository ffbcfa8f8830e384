"""From a class list to a corpus, by searching Flickr."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.classes.queries import distinct_queries, read_query_groups
from pipeline.corpus.owners import owner_key
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.options import CollectOptions
from pipeline.sources.flickr.plan import Plan
from pipeline.stages.collected import CollectedStage
from pipeline.store.artifact import Artifact
from pipeline.store.output_folder import (
    check_destination,
)
from pipeline.workflows.collecting_order import weakest_first
from pipeline.workflows.corpus_copies import copy_corpus

NAMES_IN_ERROR = 5


@dataclass(frozen=True)
class Collected:
    """What a harvest has so far. Its `shortfall` says why that is not everything."""

    corpus: Artifact | None  # of the queries that are stored, if any is
    shortfall: InputError | None
    missing_share: float


def plan_harvest(
    runner: Runner, classes: Path, options: CollectOptions, pairs: Artifact | None = None
) -> Plan:
    """Which of a class list's queries still need calls to Flickr, weakest class first."""
    store = runner.store
    groups = read_query_groups(classes, runner)
    cache = QueryCache.of(store, options.endpoint, owner_key(store))
    return weakest_first(groups, cache, options, pairs)


def collect_corpus(
    runner: Runner,
    classes: Path,
    options: CollectOptions,
    label: str = "",
    out: Path | None = None,
    pairs: Artifact | None = None,
) -> Collected:
    """Search Flickr for the queries that the store lacks, and make a corpus of all it has.

    The counts in `pairs` decide only the order of the searches.
    """
    if out:
        check_destination(out, "corpus")
    groups = read_query_groups(classes, runner)
    queries = distinct_queries(groups)
    key = owner_key(runner.store)
    cache = QueryCache.of(runner.store, options.endpoint, key)
    failures = _harvest(runner, weakest_first(groups, cache, options, pairs), cache, label)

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
            copy_corpus(runner.store, corpus, out)
    elif out:
        runner.reporter.warn(f"no query is finished, so {out} was not written")
    return Collected(corpus, _shortfall(missing, failures), len(missing) / len(queries))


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
