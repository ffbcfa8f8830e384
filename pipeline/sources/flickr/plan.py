"""Which queries need calls, in what order, and how long that takes."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.options import CollectOptions
from pipeline.sources.flickr.search import PER_PAGE


def duration(seconds: float) -> str:
    minutes, seconds = divmod(math.ceil(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min {seconds} s"


@dataclass(frozen=True)
class Plan:
    fresh: int
    missing: list[str]
    stale: list[str]  # oldest first
    options: CollectOptions

    @classmethod
    def of(cls, queries: Sequence[str], cache: QueryCache, options: CollectOptions) -> "Plan":
        entries = {query: cache.find(query, options.limit) for query in queries}
        fetched = {query: entry.fetched for query, entry in entries.items() if entry}
        oldest_fresh = time.time() - options.max_age * 86_400
        stale = [query for query, when in fetched.items() if when < oldest_fresh]
        missing = [query for query in queries if query not in fetched]
        return cls(
            len(fetched) - len(stale), missing, sorted(stale, key=fetched.__getitem__), options
        )

    @property
    def queries(self) -> list[str]:
        return self.missing + self.stale

    @property
    def calls_per_query(self) -> int:
        """If every query has enough photos, and nothing is retried."""
        return math.ceil(self.options.limit / PER_PAGE)

    @property
    def calls(self) -> int:
        return len(self.queries) * self.calls_per_query

    def cost(self, calls: int) -> str:
        return f"{calls:,} calls left, {duration(calls * 3600 / self.options.calls_per_hour)} left"

    def __str__(self) -> str:
        total = self.fresh + len(self.queries)
        text = (
            f"queries: {total:,} ({self.fresh:,} stored, {len(self.missing):,} to collect, "
            f"{len(self.stale):,} to refresh); about {self.cost(self.calls)} "
            f"at {self.options.calls_per_hour:,} calls an hour"
        )
        budget = self.options.max_calls
        is_limited = budget is not None and budget < self.calls
        return f"{text}; this run stops after {budget:,}" if is_limited else text
