"""Fetching Flickr's photos: paced, bounded in size and time, and only from Flickr."""

import time
from urllib.parse import urljoin, urlsplit

import requests

from pipeline.sources.flickr.errors import TransientError
from pipeline.sources.flickr.quota import Quota

MAX_BYTES = 5 << 20  # a photo of 500 pixels has about 150 kB
MAX_REDIRECTS = 3
ATTEMPTS = 6
MAX_WAIT = 900
FLICKR_HOSTS = (".staticflickr.com", ".flickr.com")
PLACEHOLDERS = "placeholders"


class UnusableError(Exception):
    """The message is the reason under which the photo is counted."""


class ThrottledError(TransientError):
    """The host keeps asking for a pause, so no other photo will come either."""


class Downloader:
    def __init__(self, endpoint: str, timeout: float, quota: Quota) -> None:
        self._endpoint_host = urlsplit(endpoint).hostname
        self._timeout, self._quota = timeout, quota
        self._session = requests.Session()
        self._session.headers["User-Agent"] = "tagvec"

    def get(self, url: str) -> bytes:
        for attempt in range(1, ATTEMPTS + 1):
            self._quota.take()
            wait = min(max(self._quota.interval, 0.01) * 2**attempt, MAX_WAIT)
            try:
                with self._follow(url) as response:
                    if response.ok:
                        return self._body(response, url)
                    status, asked = response.status_code, response.headers.get("Retry-After", "")
            except requests.RequestException:
                status, asked = 0, ""
            if 400 <= status < 500 and status not in (408, 429):
                raise UnusableError("photos that are gone")
            if status == requests.codes.too_many_requests:
                self._quota.interval *= 1.25  # for the rest of this run
                wait = max(wait, int(asked[:9]) if asked.isdecimal() else 0)
                if wait > MAX_WAIT or attempt == ATTEMPTS:
                    raise ThrottledError("the image host keeps answering HTTP 429")
            if attempt < ATTEMPTS:
                self._quota.sleep(wait)
        raise TransientError(f"the image host answered HTTP {status}" if status else "no answer")

    def _follow(self, url: str) -> requests.Response:
        for _ in range(MAX_REDIRECTS + 1):
            if "photo_unavailable" in url:
                raise UnusableError(PLACEHOLDERS)
            if not self._is_flickrs(url):
                raise UnusableError("addresses outside Flickr")
            response = self._session.get(
                url, stream=True, timeout=self._timeout, allow_redirects=False
            )
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
        raise UnusableError("photos that are gone")

    def _is_flickrs(self, url: str) -> bool:
        try:
            address = urlsplit(url)
        except ValueError:
            return False
        host = address.hostname or ""
        is_plain = address.scheme in ("http", "https") and not {"@", "\\"} & set(address.netloc)
        return is_plain and (host == self._endpoint_host or f".{host}".endswith(FLICKR_HOSTS))

    def _body(self, response: requests.Response, url: str) -> bytes:
        content, deadline = bytearray(), time.monotonic() + 4 * self._timeout
        for chunk in response.iter_content(1 << 14):
            content += chunk
            if len(content) > MAX_BYTES:
                raise UnusableError(f"photos over {MAX_BYTES >> 20} MiB")
            if time.monotonic() > deadline:
                raise requests.Timeout
        if url.endswith(".jpg") and content.startswith((b"\x89PNG", b"GIF8")):
            raise UnusableError(PLACEHOLDERS)
        return bytes(content)
