"""Carrying out a plan: asking Flickr, and storing each query as it finishes."""

import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from threading import Lock
from typing import Any

from pipeline.corpus.owners import OwnerKey, forgotten_owners
from pipeline.corpus.schema import to_table
from pipeline.engine.stage import Progress, Reporter
from pipeline.sources.flickr.cache import ANY_LIMIT, Drafts, Entry, QueryCache, query_hash
from pipeline.sources.flickr.client import Client
from pipeline.sources.flickr.plan import Plan, Quota
from pipeline.sources.flickr.replies import (
    Page,
    Photo,
    QueryError,
    StoppedError,
    TransientError,
    parse_count,
    photo_values,
    photos_in,
)
from pipeline.sources.flickr.search import MAX_TIMESTAMP, PER_PAGE, Request, Search
from pipeline.sources.records import BadValueError, to_record

THREADS = 4  # a reply takes longer than the second between calls
MIN_QUERIES_PER_THREAD = 10
OUTAGE_QUERIES = 12  # after this many fail in a row, Flickr is taken to be down
WARN_FROM_ATTEMPT = 3


class Harvest:
    """One run that collects a plan's queries from Flickr into the cache."""

    def __init__(self, plan: Plan, cache: QueryCache, key: OwnerKey, reporter: Reporter) -> None:
        options = plan.options
        self.quota = Quota.shared(
            cache.store, options.endpoint, options.calls_per_hour, options.max_calls
        )
        self.failures: dict[str, str] = {}  # the cause, by query
        self._plan = plan
        self._cache = cache
        self._key = key
        self._reporter = reporter
        self._client = Client(options.endpoint, options.timeout, self.quota, self._report_retry)
        self._forgotten = forgotten_owners(cache.store)
        self._calls_left = dict.fromkeys(plan.queries, plan.calls_per_query)
        self._all_calls_left = plan.calls
        self._failures_in_a_row = 0
        self._progress_lock = Lock()

    def run(self, progress: Progress) -> None:
        """Collect queries until all are done, the budget is spent, or Flickr is down."""
        self._progress = progress
        first, *others = self._plan.queries
        self._collect(first)  # alone, so that a bad key costs one call
        pool = ThreadPoolExecutor(self._thread_count())
        try:
            tasks = [pool.submit(self._collect, query) for query in others]
            for task in as_completed(tasks):
                task.result()
        finally:
            self.quota.stopped.set()
            pool.shutdown(cancel_futures=True)

    @property
    def outage_detected(self) -> bool:
        """Whether so many queries failed in a row that Flickr seems to be down."""
        return self._failures_in_a_row >= OUTAGE_QUERIES

    def _thread_count(self) -> int:
        """Fewer threads on a small budget, which would leave all their queries half done."""
        budget = self.quota.max_calls
        if not budget:
            return THREADS
        affordable_queries = budget // self._plan.calls_per_query
        return min(max(affordable_queries // MIN_QUERIES_PER_THREAD, 1), THREADS)

    def _collect(self, query: str) -> None:
        if self.quota.stopped.is_set():
            return
        drafts = Drafts(self._cache, query)
        search = Search(fetch=partial(self._get_page, query, drafts))
        try:
            photos = search.first(self._plan.options.limit)
        except StoppedError:
            self.quota.stopped.set()
            return
        except QueryError as error:
            self._record_failure(query, error, drafts)
        except BaseException:
            self.quota.stopped.set()
            raise
        else:
            self._save(query, photos)
            drafts.clear()
        self._advance_progress(query, self._plan.calls_per_query)

    def _save(self, query: str, photos: list[Photo]) -> None:
        limit = self._plan.options.limit
        covers = limit if len(photos) == limit else ANY_LIMIT
        entry = Entry(query_hash(query), fetched=int(time.time()), covers=covers, checksum="")
        records = [photo.record for photo in photos if photo.record.owner not in self._forgotten]
        self._cache.put(entry, to_table(records))

    def _record_failure(self, query: str, error: QueryError, drafts: Drafts) -> None:
        self.failures[query] = str(error)
        self._reporter.warn(f"the query {query!r} failed: {error}")
        if not isinstance(error, TransientError):
            drafts.clear()  # they would lead to the same failure
            return
        self._failures_in_a_row += 1
        if self._failures_in_a_row == OUTAGE_QUERIES:
            self._reporter.warn(f"{OUTAGE_QUERIES} queries in a row failed, so this run stops")
            self.quota.stopped.set()

    def _get_page(self, query: str, drafts: Drafts, request: Request) -> Page:
        """A page that an earlier run saved, or else a new one from Flickr."""
        page = drafts.get(request)
        if page is None:
            page = self._download_page(query, request)
            drafts.put(request, page)
            self._failures_in_a_row = 0
            self._reporter.detail(
                f"{query}, page {request.page}: {len(page.photos)} of {page.total:,}"
            )
        self._advance_progress(query, 1)
        return page

    def _download_page(self, query: str, request: Request) -> Page:
        first, last = request.window
        reply = self._client.search(
            query,
            extras="tags,date_upload",
            per_page=PER_PAGE,
            page=request.page,
            min_upload_date=first or None,
            max_upload_date=last if last < MAX_TIMESTAMP else None,
        )
        listed = photos_in(reply) or []
        listing = reply.get("photos", {})
        return Page(
            photos=[self._parse_photo(photo) for photo in listed if photo.get("id")],
            pages=parse_count(listing.get("pages")),
            total=parse_count(listing.get("total")),
        )

    def _parse_photo(self, photo: dict[str, Any]) -> Photo:
        try:
            record = to_record(photo_values(photo), default_id="")
        except BadValueError as error:
            raise QueryError(f"a photo's {error}") from None
        if record.owner:
            record = record._replace(owner=self._key.hash(record.owner))
        if record.owner in self._forgotten:  # it holds its place in the page, and nothing else
            record = record._replace(title=None, tags=[])
        return Photo(record, uploaded=parse_count(photo.get("dateupload")))

    def _advance_progress(self, query: str, calls: int) -> None:
        """Take up to `calls` off those that the query is expected to need, and show the rest."""
        with self._progress_lock:
            calls = min(calls, self._calls_left[query])
            self._calls_left[query] -= calls
            self._all_calls_left -= calls
            left = self._all_calls_left
            if self.quota.max_calls is not None:
                left = min(left, self.quota.max_calls - self.quota.spent)
            done = self.quota.spent
            self._progress(done / max(done + left, 1), self._plan.cost(left))

    def _report_retry(self, problem: str, attempt: int) -> None:
        message = f"{problem}; trying again after attempt {attempt}"
        if attempt >= WARN_FROM_ATTEMPT:
            self._reporter.warn(message)
        else:
            self._reporter.detail(message)
