"""The order in which a harvest spends its calls: the classes with the fewest users first."""

from collections.abc import Sequence

from pipeline.classes.queries import distinct_queries
from pipeline.pairs.coverage import class_support
from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.options import CollectOptions
from pipeline.sources.flickr.plan import Plan
from pipeline.store.artifact import Artifact

QueryGroups = Sequence[Sequence[str]]  # the queries of each class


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
