"""Scoring words by their most relevant Flickr photos, which are fetched at a bounded pace."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import urljoin, urlsplit

import numpy as np
import requests

from embeddings.recipes.word_weights import visualness_of
from pipeline.corpus.owners import forgotten_owners, owner_key
from pipeline.engine.stage import Progress, Reporter
from pipeline.files.transfer import user_agent
from pipeline.sources.flickr.client import Client
from pipeline.sources.flickr.plan import Quota, VisualnessOptions, duration
from pipeline.sources.flickr.replies import (
    TRANSIENT_STATUSES,
    QueryError,
    StoppedError,
    TransientError,
    parse_count,
    photos_in,
)
from pipeline.sources.flickr.visualness.table import Draft, Score, ScoreCache
from zsl.features.backbone import Backbone
from zsl.features.decoding import BrokenImageError, decode

MAX_BYTES = 5 << 20  # a photo of 500 pixels has about 150 kB
MAX_REDIRECTS = 3
ATTEMPTS = 6
MAX_WAIT = 900  # seconds
NO_ANSWER = 0  # in place of an HTTP status
THROTTLING = (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)  # Flickr answers with either
FLICKR_HOSTS = (".staticflickr.com", ".flickr.com")
PNG_OR_GIF_MAGIC = (b"\x89PNG", b"GIF8")

# Reasons under which photos are dropped.
GONE = "photos that are gone"
PLACEHOLDERS = "placeholders"

SIZES = ("url_m", "url_z", "url_n", "url_c", "url_s")  # nearest to 500 pixels first
DOWNLOADS_PER_DRAFT = 10  # how often a word's draft is saved
OUTAGE_PHOTOS = 5  # if none of so many is usable, the fault is the host's and not the word's
OUTAGE_WORDS = 5  # after this many fail in a row, the host is taken to be down


class UnusableError(Exception):
    """A photo cannot be used. The message is the reason that it is counted under."""


class ThrottledError(TransientError):
    """The host keeps asking for a pause, so no other photo will come either."""


class Downloader:
    """Downloads photos within a quota."""

    def __init__(self, endpoint: str, timeout: float, quota: Quota) -> None:
        self._endpoint_host = urlsplit(endpoint).hostname
        self._timeout = timeout
        self._quota = quota
        self._session = requests.Session()
        self._session.headers["User-Agent"] = user_agent()
        self._last_fetched: str | None = None

    def get(self, url: str) -> bytes:
        """Return a photo's bytes. Transient errors are retried, with longer and longer waits."""
        for attempt in range(1, ATTEMPTS + 1):
            self._quota.take()
            wait = min(max(self._quota.interval, 0.01) * 2**attempt, MAX_WAIT)
            try:
                with self._follow_redirects(url) as response:
                    if response.ok:
                        content = self._read_body(response, url)
                        self._last_fetched = url
                        return content
                    status = response.status_code
                    retry_after = response.headers.get("Retry-After", "")
            except requests.RequestException:
                status = NO_ANSWER
                retry_after = ""
            if 400 <= status < 500 and status not in (*TRANSIENT_STATUSES, *THROTTLING):
                raise UnusableError(GONE)
            if status in THROTTLING:
                self._quota.interval *= 1.25  # for the rest of this run
                if retry_after.isdecimal():
                    wait = max(wait, int(retry_after[:9]))
                if wait > MAX_WAIT or attempt == ATTEMPTS:
                    if status == HTTPStatus.FORBIDDEN and self._sends_other_photos():
                        raise UnusableError(GONE)
                    raise ThrottledError(f"the image host keeps answering HTTP {status}")
            if attempt < ATTEMPTS:
                self._quota.sleep(wait)
        if status == NO_ANSWER:
            raise TransientError("no answer")
        raise TransientError(f"the image host answered HTTP {status}")

    def _sends_other_photos(self) -> bool:
        """Whether a photo that came before still does, so that a refusal is about one photo."""
        if self._last_fetched is None:
            return False
        self._quota.take()
        try:
            with self._follow_redirects(self._last_fetched) as response:
                return response.ok
        except (requests.RequestException, UnusableError):
            return False

    def _follow_redirects(self, url: str) -> requests.Response:
        """Request a photo, checking each address that it is redirected to."""
        for _ in range(MAX_REDIRECTS + 1):
            if "photo_unavailable" in url:
                raise UnusableError(PLACEHOLDERS)
            if not self._is_allowed(url):
                raise UnusableError("addresses outside Flickr")
            response = self._session.get(
                url, stream=True, timeout=self._timeout, allow_redirects=False
            )
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
        raise UnusableError(GONE)

    def _is_allowed(self, url: str) -> bool:
        """Whether an address is on Flickr, or on the host of the API's endpoint."""
        try:
            address = urlsplit(url)
        except ValueError:
            return False
        if address.scheme not in ("http", "https"):
            return False
        if "@" in address.netloc or "\\" in address.netloc:  # parsers disagree on such a host
            return False
        host = address.hostname or ""
        return host == self._endpoint_host or f".{host}".endswith(FLICKR_HOSTS)

    def _read_body(self, response: requests.Response, url: str) -> bytes:
        content = bytearray()
        deadline = time.monotonic() + 4 * self._timeout
        for chunk in response.iter_content(1 << 14):
            content += chunk
            if len(content) > MAX_BYTES:
                raise UnusableError(f"photos over {MAX_BYTES >> 20} MiB")
            if time.monotonic() > deadline:
                raise requests.Timeout
        if url.endswith(".jpg") and content.startswith(PNG_OR_GIF_MAGIC):
            raise UnusableError(PLACEHOLDERS)
        return bytes(content)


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
        if not photos and (total := parse_count(reply.get("photos", {}).get("total"))):
            raise QueryError(f"{total:,} photos were announced, and none was sent")
        draft = Draft(urls=[])
        for photo in photos:
            urls = [str(photo[size]) for size in SIZES if photo.get(size)]
            if self._key.hash(str(photo["owner"])) in self._forgotten:
                draft.dropped["photos of forgotten owners"] += 1
            elif not urls:
                draft.dropped["photos without an address"] += 1
            elif urls[0] not in draft.urls:
                draft.urls.append(urls[0])
        return draft
