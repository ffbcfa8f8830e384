"""Scoring words by their most relevant Flickr photos, one word after another."""

import hashlib
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from embeddings.recipes.visualness import visualness_of
from pipeline.corpus.owners import forgotten_owners, owner_key
from pipeline.engine.reporter import Progress, Reporter
from pipeline.sources.flickr.client import Client
from pipeline.sources.flickr.errors import QueryError, StoppedError, TransientError
from pipeline.sources.flickr.options import VisualnessOptions
from pipeline.sources.flickr.plan import duration
from pipeline.sources.flickr.quota import Quota
from pipeline.sources.flickr.replies import parse_count, photos_in
from pipeline.sources.flickr.visualness.cache import Draft, ScoreCache
from pipeline.sources.flickr.visualness.downloader import Downloader, ThrottledError, UnusableError
from pipeline.sources.flickr.visualness.table import Score
from zsl.features.backbone import Backbone
from zsl.features.decoding import BrokenImageError, decode

SIZES = ("url_m", "url_z", "url_n", "url_c", "url_s")  # nearest to 500 pixels first
DOWNLOADS_PER_DRAFT = 10  # how often a word's draft is saved
OUTAGE_PHOTOS = 5  # if none of so many is usable, the fault is the host's and not the word's
OUTAGE_WORDS = 5  # after this many fail in a row, the host is taken to be down


class Survey:
    """One run that downloads words' photos, and stores each word's visualness."""

    def __init__(
        self,
        cache: ScoreCache,
        options: VisualnessOptions,
        load_backbone: Callable[[], Backbone],
        reporter: Reporter,
    ) -> None:
        store = cache.store
        endpoint = options.endpoint
        calls = Quota.shared(store, endpoint, options.calls_per_hour)
        self.downloads = Quota.shared(
            store, f"{endpoint} images", options.pace, options.max_downloads
        )
        self.dropped: Counter[str] = Counter()
        self.failures: dict[str, str] = {}  # the cause, by word
        self._cache = cache
        self._options = options
        self._reporter = reporter
        self._client = Client(
            endpoint, options.timeout, calls, on_retry=lambda problem, attempt: None
        )
        self._downloader = Downloader(endpoint, options.timeout, self.downloads)
        self._key = owner_key(store)
        self._forgotten = forgotten_owners(store)
        self._backbone = load_backbone()

    def run(self, words: list[str], progress: Progress) -> None:
        """Score words until all are done, the budget is spent, or the host is down."""
        failures_in_a_row = 0
        for number, word in enumerate(words, start=1):
            if self.downloads.spent == self.downloads.max_calls:
                return
            later_downloads = (len(words) - number) * self._options.limit
            try:
                self._score_word(word, later_downloads, progress)
            except StoppedError:
                return
            except QueryError as error:
                self.failures[word] = str(error)
                self._reporter.warn(f"the word {word!r} failed: {error}")
                failures_in_a_row += 1
                if isinstance(error, ThrottledError) or failures_in_a_row == OUTAGE_WORDS:
                    return
            else:
                failures_in_a_row = 0

    def _score_word(self, word: str, later_downloads: int, progress: Progress) -> None:
        draft = self._cache.load_draft(word) or self._search(word)
        host_works = bool(draft.rows)
        try:
            while draft.urls:
                left = len(draft.urls) + later_downloads
                spent = self.downloads.spent
                time_left = duration(left * self.downloads.interval)
                progress(spent / (spent + left), f"{left:,} downloads left, {time_left} left")
                if len(draft.urls) % DOWNLOADS_PER_DRAFT == 0:
                    self._cache.save_draft(word, draft)
                host_works = self._fetch_next_photo(draft, host_works)
        except BaseException:
            self._cache.save_draft(word, draft)
            raise
        self._save_score(word, draft)

    def _save_score(self, word: str, draft: Draft) -> None:
        # One picture at several addresses is a placeholder, whatever it is called.
        copies = Counter(draft.checksums)
        rows = [
            row
            for row, checksum in zip(draft.rows, draft.checksums, strict=True)
            if copies[checksum] == 1
        ]
        draft.dropped["identical photos"] += len(draft.rows) - len(rows)
        if not rows and draft.dropped.total() >= OUTAGE_PHOTOS:
            self._cache.delete_draft(word)
            [(reason, _)] = draft.dropped.most_common(1)
            raise QueryError(f"no photo could be used, and most were {reason}")
        self.dropped.update(draft.dropped)
        visualness = visualness_of(np.array(rows)) if rows else None
        self._cache.save_score(word, Score(visualness, images=len(rows)))

    def _fetch_next_photo(self, draft: Draft, host_works: bool) -> bool:
        """Add the next photo's features to the draft, and return whether the host answered.

        A photo that fails just after another one came is dropped. Two in a row fail the word.
        """
        try:
            content = self._downloader.get(draft.urls[0])
            image = self._backbone.prepare(decode(content))
            [row] = self._backbone.features([image])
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
        """Start a draft with the addresses of the word's most relevant photos."""
        reply = self._client.search(word, extras=",".join(SIZES), per_page=self._options.limit)
        photos = (photos_in(reply) or [])[: self._options.limit]
        if not photos:
            total = parse_count(reply.get("photos", {}).get("total"))
            if total > 0:
                raise QueryError(f"{total:,} photos were announced, and none was sent")
        draft = Draft(urls=[])
        for photo in photos:
            url = _best_url(photo)
            if self._key.hash(str(photo["owner"])) in self._forgotten:
                draft.dropped["photos of forgotten owners"] += 1
            elif url is None:
                draft.dropped["photos without an address"] += 1
            elif url not in draft.urls:
                draft.urls.append(url)
        return draft


def _best_url(photo: dict[str, Any]) -> str | None:
    for size in SIZES:
        if photo.get(size):
            return str(photo[size])
    return None
