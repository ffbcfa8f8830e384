"""From a class list to a corpus, by searching Flickr for the classes with the fewest users first.

The store notes which pair counts each collected corpus had last. The service collects one corpus
for many lists, so there is a note for each list, and one that serves a list without its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.classes.queries import distinct_queries, read_query_groups
from pipeline.corpus.owners import owner_key
from pipeline.engine.runner import Runner
from pipeline.errors import InputError
from pipeline.pairs.support import class_support
from pipeline.privacy.forgetting import copy_corpus
from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.plan import CollectOptions, Plan
from pipeline.stages.collected import CollectedStage
from pipeline.store.artifact import Artifact, Given
from pipeline.store.lineage import is_stale
from pipeline.store.local import Store
from pipeline.store.manifest import digest
from pipeline.store.output import check_destination

NAMES_IN_ERROR = 5
QueryGroups = Sequence[Sequence[str]]  # the queries of each class
LAST_COUNTS = "state/last-counts/1"  # the number is the format version


@dataclass(frozen=True)
class Collected:
    """What a harvest has so far. Its `shortfall` says why that is not everything."""

    corpus: Artifact | None  # of the queries that are stored, if any is
    shortfall: InputError | None
    missing_share: float


def plan_harvest(
    runner: Runner, classes: Given, options: CollectOptions, pairs: Artifact | None = None
) -> Plan:
    """Which of a class list's queries still need calls to Flickr, weakest class first."""
    store = runner.store
    groups = read_query_groups(classes, runner)
    cache = QueryCache.of(store, options.endpoint, owner_key(store))
    return weakest_first(groups, cache, options, pairs)


def collect_corpus(
    runner: Runner,
    classes: Given,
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


def weakest_first(
    groups: QueryGroups, cache: QueryCache, options: CollectOptions, pairs: Artifact | None
) -> Plan:
    """Plan a harvest by each class's users in `pairs` or, without those, in the cache."""
    plan = Plan.of(distinct_queries(groups), cache, options)
    if len(plan.queries) < 2 or options.max_calls == 0:
        return plan
    if pairs:
        supports = class_support(pairs, groups)
        users = _users_by_query(groups, [support.users for support in supports])
        return plan.with_weakest_missing_first(users).with_weakest_stale_first(users, cache)

    # Stale queries stay oldest first, since ranking them could mean reading the whole cache.
    missing = set(plan.missing)
    unfinished = [group for group in groups if not missing.isdisjoint(group)]
    class_users = [_cached_users(group, cache) for group in unfinished]
    return plan.with_weakest_missing_first(_users_by_query(unfinished, class_users))


def _users_by_query(groups: QueryGroups, class_users: Sequence[int]) -> dict[str, int]:
    """Give each query the users of its class, or of the weakest if several classes share it."""
    users: dict[str, int] = {}
    for group, count in zip(groups, class_users, strict=True):
        for query in group:
            users[query] = min(count, users.get(query, count))
    return users


def _cached_users(queries: Sequence[str], cache: QueryCache) -> int:
    """Count the distinct owners of the photos that are stored for a class's queries."""
    owners: set[str] = set()
    for query in queries:
        entry = cache.find(query, 1)
        if entry:
            owners.update(cache.read(entry)["owner"].drop_null().unique().to_pylist())
    return len(owners)


def remember_counts(runner: Runner, corpus: str, series: str | None, pairs: Artifact) -> None:
    """Note the counts that a run has made or reused for a config's corpus."""
    fingerprint = pairs.manifest.fingerprint
    if fingerprint not in runner.steps:  # `clean` only looks stages up, and must write nothing
        return
    for note in _notes(corpus, series):
        if runner.store.read(note) != fingerprint.encode():
            runner.store.write(note, fingerprint.encode())


def last_counts(store: Store, corpus: str, series: str | None) -> Artifact | None:
    """Return the noted counts, unless they have been removed or count a forgotten owner."""
    for note in _notes(corpus, series):
        fingerprint = store.read(note)
        pairs = store.find("pairs", fingerprint.decode()) if fingerprint else None
        if pairs and not is_stale(store, pairs.manifest):
            return pairs
    return None


def _notes(corpus: str, series: str | None) -> list[str]:
    keys = [[corpus, series], [corpus]] if series else [[corpus]]
    return [f"{LAST_COUNTS}/{digest(key)[:24]}" for key in keys]
