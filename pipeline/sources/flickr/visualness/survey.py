"""Scoring words by their most relevant Flickr photos, one word after another."""

import hashlib
from collections import Counter
from collections.abc import Callable

import numpy as np

from embeddings.recipes.visualness import visualness_of
from pipeline.corpus.owners import forgotten_owners, owner_key
from pipeline.engine.reporter import Progress, Reporter
from pipeline.sources.flickr.client import Client
from pipeline.sources.flickr.errors import QueryError, StoppedError, TransientError
from pipeline.sources.flickr.options import VisualnessOptions
from pipeline.sources.flickr.plan import duration
from pipeline.sources.flickr.quota import Quota
from pipeline.sources.flickr.replies import counter, photos_in
from pipeline.sources.flickr.visualness.cache import Draft, ScoreCache
from pipeline.sources.flickr.visualness.downloader import Downloader, ThrottledError, UnusableError
from pipeline.sources.flickr.visualness.table import Score
from zsl.features.backbone import Backbone
from zsl.features.decoding import BrokenImageError, decode

SIZES = ("url_m", "url_z", "url_n", "url_c", "url_s")  # nearest to 500 pixels first
DOWNLOADS_PER_DRAFT = 10
OUTAGE_WORDS = 5  # this many given up in a row, and the host is taken to be down


class Survey:
    def __init__(
        self,
        cache: ScoreCache,
        options: VisualnessOptions,
        load_backbone: Callable[[], Backbone],
        reporter: Reporter,
    ) -> None:
        store, endpoint = cache.store, options.endpoint
        calls = Quota.shared(store, endpoint, options.calls_per_hour)
        self.downloads = Quota.shared(
            store, f"{endpoint} images", options.pace, options.max_downloads
        )
        self.dropped: Counter[str] = Counter()
        self.failures: dict[str, str] = {}
        self._cache, self._options, self._reporter = cache, options, reporter
        self._client = Client(endpoint, options.timeout, calls, lambda problem, attempt: None)
        self._downloader = Downloader(endpoint, options.timeout, self.downloads)
        self._key, self._forgotten = owner_key(store), forgotten_owners(store)
        self._backbone = load_backbone()

    def run(self, words: list[str], progress: Progress) -> None:
        given_up = 0
        for done, word in enumerate(words, start=1):
            if self.downloads.spent == self.downloads.max_calls or given_up == OUTAGE_WORDS:
                return
            try:
                self._measure(word, (len(words) - done) * self._options.limit, progress)
                given_up = 0
            except StoppedError:
                return
            except QueryError as error:
                self.failures[word] = str(error)
                self._reporter.warn(f"the word {word!r} failed: {error}")
                given_up = OUTAGE_WORDS if isinstance(error, ThrottledError) else given_up + 1

    def _measure(self, word: str, later_downloads: int, progress: Progress) -> None:
        draft = self._cache.draft(word) or self._search(word)
        host_works = bool(draft.rows)
        try:
            while draft.urls:
                left, spent = len(draft.urls) + later_downloads, self.downloads.spent
                time_left = duration(left * self.downloads.interval)
                progress(spent / (spent + left), f"{left:,} downloads left, {time_left} left")
                if len(draft.urls) % DOWNLOADS_PER_DRAFT == 0:
                    self._cache.keep(word, draft)
                host_works = self._fetch(draft, host_works)
        except BaseException:
            self._cache.keep(word, draft)
            raise
        # One picture at several addresses is a placeholder, whatever it is called.
        copies = Counter(draft.checksums)
        rows = [row for row, c in zip(draft.rows, draft.checksums, strict=True) if copies[c] == 1]
        draft.dropped["identical photos"] += len(draft.rows) - len(rows)
        self.dropped.update(draft.dropped)
        self._cache.finish(word, Score(visualness_of(np.array(rows)) if rows else None, len(rows)))

    def _fetch(self, draft: Draft, host_works: bool) -> bool:
        """Take the next photo. One that fails just after another came is given up; two in a row
        fail the word. Returns whether the host answered.
        """
        try:
            content = self._downloader.get(draft.urls[0])
            [row] = self._backbone.features([self._backbone.prepare(decode(content))])
            draft.rows.append(row)
            draft.checksums.append(hashlib.sha256(content).hexdigest())
        except (UnusableError, BrokenImageError) as reason:
            draft.dropped[str(reason)] += 1
        except TransientError as error:
            if isinstance(error, ThrottledError) or not host_works:
                draft.urls.append(draft.urls.pop(0))  # so that the next run starts with another
                raise
            draft.dropped["photos that the host failed to send"] += 1
            del draft.urls[0]
            return False
        del draft.urls[0]
        return True

    def _search(self, word: str) -> Draft:
        reply = self._client.search(word, extras=",".join(SIZES), per_page=self._options.limit)
        photos = (photos_in(reply) or [])[: self._options.limit]
        if not photos and (total := counter(reply.get("photos", {}).get("total"))):
            raise QueryError(f"{total:,} photos were announced, and none was sent")
        draft = Draft([])
        for photo in photos:
            url = next((str(photo[size]) for size in SIZES if photo.get(size)), None)
            if self._key.hash(str(photo["owner"])) in self._forgotten:
                draft.dropped["photos of forgotten owners"] += 1
            elif url is None:
                draft.dropped["photos without an address"] += 1
            elif url not in draft.urls:
                draft.urls.append(url)
        return draft
