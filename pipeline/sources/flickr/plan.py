"""The options of what calls Flickr, which queries need calls, and when each may be made."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event, Lock
from urllib.parse import urlsplit

from filelock import FileLock
from pydantic import Field, ValidationInfo, field_validator

from embeddings.recipes.word_weights import MAX_IMAGES, MIN_IMAGES
from pipeline.engine.options import Options
from pipeline.sources.flickr.cache import QueryCache
from pipeline.sources.flickr.replies import StoppedError
from pipeline.sources.flickr.search import PER_PAGE
from pipeline.store.local import Store
from pipeline.store.manifest import digest

FLICKR_CALLS_PER_HOUR = 3600
SECONDS_PER_DAY = 86_400
MIN_REFRESH_PERIOD = 3600  # seconds


class FlickrOptions(Options):
    """Where the API is, and how fast to call it."""

    endpoint: str = Field(
        default="https://api.flickr.com/services/rest/", description="The API's address."
    )
    calls_per_hour: int = Field(
        default=3500, ge=1, description="Searches an hour; Flickr allows 3,600 per key."
    )
    timeout: float = Field(default=30, gt=0, le=3600, description="Seconds to wait for a reply.")

    @field_validator("endpoint")
    @classmethod
    def _check_endpoint(cls, endpoint: str) -> str:
        address = urlsplit(endpoint)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("give an http:// or https:// address")
        return endpoint

    @field_validator("calls_per_hour")
    @classmethod
    def _check_rate(cls, rate: int, info: ValidationInfo) -> int:
        host = urlsplit(info.data.get("endpoint", "")).hostname
        is_flickr = f".{host}".endswith(".flickr.com")
        if is_flickr and rate > FLICKR_CALLS_PER_HOUR:
            raise ValueError(f"Flickr disables keys that pass {FLICKR_CALLS_PER_HOUR:,} an hour")
        return rate


class CollectOptions(FlickrOptions):
    """How many photos to collect, and when to collect them again."""

    limit: int = Field(default=5000, ge=1, le=100_000, description="Photos per query.")
    max_calls: int | None = Field(default=None, ge=0, description="Stop after this many calls.")
    max_age: float = Field(
        default=180, ge=0, description="Refresh queries stored more than this many days ago."
    )


class VisualnessOptions(FlickrOptions):
    """How many photos a word's visualness is measured on."""

    limit: int = Field(default=MAX_IMAGES, ge=2, le=500, description="Images per word.")
    min_images: int = Field(
        default=MIN_IMAGES, ge=2, le=500, description="A word with fewer gets the neutral score."
    )
    max_downloads: int | None = Field(
        default=None, ge=0, description="Stop after this many downloads."
    )
    downloads_per_hour: int | None = Field(
        default=None, ge=1, description="Downloads an hour [default: as many as calls]."
    )

    @property
    def pace(self) -> int:
        """Downloads an hour."""
        return self.downloads_per_hour or self.calls_per_hour


class Quota:
    """Spaces calls evenly. Runs that share `stamp`, at once or in turn, share the rate."""

    def __init__(self, stamp: Path, calls_per_hour: int, max_calls: int | None) -> None:
        self.interval = 3600 / calls_per_hour  # seconds between calls
        self.max_calls = max_calls
        self.spent = 0  # calls made
        self.stopped = Event()
        self._stamp = stamp  # a file that holds the time of the last call
        self._lock = Lock()

    @classmethod
    def shared(cls, store: Store, host: str, per_hour: int, budget: int | None = None) -> "Quota":
        """Make a quota whose rate is shared by the store's runs that call `host`."""
        stamp = store.local_state("flickr-pace") / digest(host.rstrip("/"))[:12]
        return cls(stamp, per_hour, budget)

    def take(self) -> None:
        """Wait until a call is allowed and count it, or raise `StoppedError`."""
        with self._lock:
            if self.spent == self.max_calls:
                raise StoppedError
            while wait := self._try_to_stamp():
                self.sleep(wait)
            if self.stopped.is_set():
                raise StoppedError
            self.spent += 1

    def sleep(self, seconds: float) -> None:
        """Wait, but raise `StoppedError` as soon as the run is stopped."""
        if self.stopped.wait(seconds):
            raise StoppedError

    def _try_to_stamp(self) -> float:
        """Record now as the last call's time and return 0, or return the seconds to wait."""
        with FileLock(self._stamp.with_suffix(".lock"), poll_interval=0.005):
            now = time.time()
            text = self._stamp.read_text() if self._stamp.exists() else ""
            last = float(text) if text else 0.0
            if 0 <= now - last < self.interval:  # a stamp in the future is from a corrected clock
                return last + self.interval - now
            self._stamp.write_text(repr(now))
        return 0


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
