"""Which queries need calls, in what order, and how long that takes."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.options import CollectOptions
from pipeline.sources.flickr.search import PER_PAGE

SECONDS_PER_DAY = 86_400
MIN_REFRESH_PERIOD = 3600  # seconds


def duration(seconds: float) -> str:
    """Write a length of time as "2 h 5 min" or "5 min 30 s"."""
    minutes, seconds = divmod(math.ceil(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min {seconds} s"


@dataclass(frozen=True)
class Plan:
    """The queries that a run has to send to Flickr."""

    fresh: int  # how many queries are stored and recent enough
    missing: list[str]  # not stored, or only up to a lower limit
    stale: list[str]  # stored too long ago
    options: CollectOptions

    @classmethod
    def of(cls, queries: Sequence[str], cache: QueryCache, options: CollectOptions) -> "Plan":
        """Sort queries into fresh, missing and stale ones, by what the cache holds.

        Missing queries keep their order, and stale ones come oldest first.
        """
        missing = []
        fetched = {}
        for query in queries:
            entry = cache.find(query, options.limit)
            if entry is None:
                missing.append(query)
            else:
                fetched[query] = entry.fetched
        oldest_fresh = time.time() - options.max_age * SECONDS_PER_DAY
        stale = [query for query in fetched if fetched[query] < oldest_fresh]
        stale.sort(key=lambda query: fetched[query])
        return cls(fresh=len(fetched) - len(stale), missing=missing, stale=stale, options=options)

    def with_weakest_missing_first(self, users: Mapping[str, int]) -> "Plan":
        """Order the missing queries by `users`, which has those of each query's class."""
        return replace(self, missing=sorted(self.missing, key=lambda query: users[query]))

    def with_weakest_stale_first(self, users: Mapping[str, int], cache: QueryCache) -> "Plan":
        """Order the stale queries likewise, among those that are overdue by as many `max_age`s.

        The longer overdue go first, or a small budget would never reach the strong classes.
        """
        period = max(self.options.max_age * SECONDS_PER_DAY, MIN_REFRESH_PERIOD)
        now = time.time()
        rank = {}
        for query in self.stale:
            entry = cache.find(query, self.options.limit)
            assert entry is not None
            periods_old = (now - entry.fetched) // period
            rank[query] = (-periods_old, users[query])
        return replace(self, stale=sorted(self.stale, key=lambda query: rank[query]))

    def in_order_of(self, queries: Sequence[str]) -> "Plan":
        """Put the stale queries back in the order that an earlier plan gave them."""
        stale = set(self.stale)
        return replace(self, stale=[query for query in queries if query in stale])

    @property
    def queries(self) -> list[str]:
        """The queries to send, in order."""
        return self.missing + self.stale

    @property
    def calls_per_query(self) -> int:
        """The calls that a query takes if it has enough photos and nothing is retried."""
        return math.ceil(self.options.limit / PER_PAGE)

    @property
    def calls(self) -> int:
        """The calls that the whole plan is expected to take."""
        return len(self.queries) * self.calls_per_query

    def cost(self, calls: int) -> str:
        """Describe a number of remaining calls, and the time that they take."""
        seconds = calls * 3600 / self.options.calls_per_hour
        return f"{calls:,} calls left, {duration(seconds)} left"

    def __str__(self) -> str:
        total = self.fresh + len(self.queries)
        text = (
            f"queries: {total:,} ({self.fresh:,} stored, {len(self.missing):,} to collect, "
            f"{len(self.stale):,} to refresh); about {self.cost(self.calls)} "
            f"at {self.options.calls_per_hour:,} calls an hour"
        )
        budget = self.options.max_calls
        if budget is not None and budget < self.calls:
            text += f"; this run stops after {budget:,}"
        return text
