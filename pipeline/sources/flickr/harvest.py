"""Carrying out a plan: asking Flickr, and storing each query as it finishes."""

import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from threading import Lock
from typing import Any

from pipeline.corpus.owners import OwnerKey, forgotten_owners
from pipeline.corpus.schema import to_table
from pipeline.engine.reporter import Progress, Reporter
from pipeline.sources.flickr.cache import EVERYTHING, Entry, QueryCache, hashed
from pipeline.sources.flickr.client import Client
from pipeline.sources.flickr.drafts import Drafts
from pipeline.sources.flickr.errors import QueryError, StoppedError, TransientError
from pipeline.sources.flickr.plan import Plan
from pipeline.sources.flickr.quota import Quota
from pipeline.sources.flickr.replies import Page, Photo, counter, photo_values, photos_in
from pipeline.sources.flickr.search import END_OF_TIME, PER_PAGE, Request, Search
from pipeline.sources.formats.records import BadValueError, to_record

THREADS = 4  # a reply takes longer than the second between calls
OUTAGE_QUERIES = 12  # this many given up in a row, and Flickr is taken to be down
WARN_FROM_ATTEMPT = 3


class Harvest:
    def __init__(self, plan: Plan, cache: QueryCache, key: OwnerKey, reporter: Reporter) -> None:
        options = plan.options
        self.quota = Quota.shared(
            cache.store, options.endpoint, options.calls_per_hour, options.max_calls
        )
        self.failures: dict[str, str] = {}
        self._plan, self._cache, self._key, self._reporter = plan, cache, key, reporter
        self._client = Client(options.endpoint, options.timeout, self.quota, self._retrying)
        self._forgotten = forgotten_owners(cache.store)
        self._calls_left = dict.fromkeys(plan.queries, plan.calls_per_query)
        self._all_calls_left = plan.calls
        self._given_up_in_a_row = 0
        self._counting = Lock()

    def run(self, progress: Progress) -> None:
        self._progress = progress
        first, *others = self._plan.queries
        self._collect(first)  # alone, so that a bad key costs one call
        # On a small budget, queries side by side would all be left half done.
        budget = self.quota.max_calls or self._plan.calls * THREADS * 10
        threads = min(max(budget // (10 * self._plan.calls_per_query), 1), THREADS)
        pool = ThreadPoolExecutor(threads)
        try:
            for task in as_completed([pool.submit(self._collect, query) for query in others]):
                task.result()
        finally:
            self.quota.stopped.set()
            pool.shutdown(cancel_futures=True)

    @property
    def met_an_outage(self) -> bool:
        return self._given_up_in_a_row >= OUTAGE_QUERIES

    def _collect(self, query: str) -> None:
        if self.quota.stopped.is_set():
            return
        drafts, limit = Drafts(self._cache, query), self._plan.options.limit
        try:
            photos = Search(partial(self._page, query, drafts)).first(limit)
        except StoppedError:
            self.quota.stopped.set()
            return
        except QueryError as error:
            self._give_up(query, error, drafts)
        except BaseException:
            self.quota.stopped.set()
            raise
        else:
            records = [
                photo.record for photo in photos if photo.record.owner not in self._forgotten
            ]
            covers = limit if len(photos) == limit else EVERYTHING
            self._cache.put(Entry(hashed(query), int(time.time()), covers, ""), to_table(records))
            drafts.clear()
        self._count(query, self._plan.calls_per_query)

    def _give_up(self, query: str, error: QueryError, drafts: Drafts) -> None:
        self.failures[query] = str(error)
        self._reporter.warn(f"the query {query!r} failed: {error}")
        if not isinstance(error, TransientError):
            drafts.clear()  # they would lead to the same failure
            return
        self._given_up_in_a_row += 1
        if self._given_up_in_a_row == OUTAGE_QUERIES:
            self._reporter.warn(f"{OUTAGE_QUERIES} queries in a row failed, so this run stops")
            self.quota.stopped.set()

    def _page(self, query: str, drafts: Drafts, request: Request) -> Page:
        page = drafts.get(request)
        if page is None:
            first, last = request.window
            reply = self._client.search(
                query,
                extras="tags,date_upload",
                per_page=PER_PAGE,
                page=request.page,
                min_upload_date=first or None,
                max_upload_date=last if last < END_OF_TIME else None,
            )
            photos = [self._photo(photo) for photo in photos_in(reply) or [] if photo.get("id")]
            listing = reply.get("photos", {})
            page = Page(photos, counter(listing.get("pages")), counter(listing.get("total")))
            drafts.put(request, page)
            self._given_up_in_a_row = 0
            self._reporter.detail(f"{query}, page {request.page}: {len(photos)} of {page.total:,}")
        self._count(query, 1)
        return page

    def _photo(self, photo: dict[str, Any]) -> Photo:
        try:
            record = to_record(photo_values(photo), "")
        except BadValueError as error:
            raise QueryError(f"a photo's {error}") from None
        record = record._replace(owner=record.owner and self._key.hash(record.owner))
        if record.owner in self._forgotten:  # it holds its place in the page, and nothing else
            record = record._replace(title=None, tags=[])
        return Photo(record, counter(photo.get("dateupload")))

    def _count(self, query: str, calls: int) -> None:
        with self._counting:
            calls = min(calls, self._calls_left[query])
            self._calls_left[query] -= calls
            left = self._all_calls_left = self._all_calls_left - calls
            if self.quota.max_calls is not None:
                left = min(left, self.quota.max_calls - self.quota.spent)
            done = self.quota.spent
            self._progress(done / max(done + left, 1), self._plan.cost(left))

    def _retrying(self, problem: str, attempt: int) -> None:
        tell = self._reporter.warn if attempt >= WARN_FROM_ATTEMPT else self._reporter.detail
        tell(f"{problem}; trying again after attempt {attempt}")
