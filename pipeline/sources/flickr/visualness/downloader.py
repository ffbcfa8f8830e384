"""Fetching Flickr's photos: paced, bounded in size and time, and only from Flickr."""

import time
from http import HTTPStatus
from urllib.parse import urljoin, urlsplit

import requests

from pipeline.files.transfer import user_agent
from pipeline.sources.flickr.errors import TRANSIENT_STATUSES, TransientError
from pipeline.sources.flickr.quota import Quota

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
