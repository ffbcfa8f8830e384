"""Calls to `flickr.photos.search`: paced, retried, and silent about the key."""

import logging
import os
import re
from collections.abc import Callable
from typing import Any

import flickrapi
import requests
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from pipeline.errors import InputError
from pipeline.sources.flickr.errors import QueryError, RefusedError, TransientError
from pipeline.sources.flickr.quota import Quota
from pipeline.sources.flickr.replies import photos_in

CREDENTIALS = ("FLICKR_API_KEY", "FLICKR_API_SECRET")
ATTEMPTS = 8
TRANSIENT_CODES = frozenset([0, 10, 105, 106, 201])
BAD_CREDENTIAL_CODES = frozenset([96, 97, 98, 99, 100])
REFUSING_STATUSES = frozenset([401, 403, 404, 405])
LEAKING_LOGGERS = ("flickrapi", "requests_oauthlib", "oauthlib")


class Client:
    def __init__(
        self, endpoint: str, timeout: float, quota: Quota, retrying: Callable[[str, int], None]
    ) -> None:
        """`retrying` hears what went wrong, and in which attempt."""
        self._credentials = [os.environ.get(name, "").strip() for name in CREDENTIALS]
        if not all(self._credentials):
            raise InputError(
                f"set {' and '.join(CREDENTIALS)}; without a key, "
                "`tagvec import --classes` takes the same photos from YFCC100M"
            )
        for name in LEAKING_LOGGERS:
            logger = logging.getLogger(name)
            logger.handlers, logger.propagate = [logging.NullHandler()], False
        self._api = flickrapi.FlickrAPI(
            *self._credentials, format="parsed-json", store_token=False, timeout=timeout
        )
        self._api.REST_URL = endpoint
        self._quota = quota
        self._retrying = retrying

    def search(self, text: str, **parameters: Any) -> dict[str, Any]:
        """A reply that lists photos."""
        attempts = Retrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_exponential(min(max(2 * self._quota.interval, 0.05), 2)),
            sleep=self._quota.sleep,
            before_sleep=lambda state: self._retrying(
                f"{text}: {state.outcome and state.outcome.exception()}", state.attempt_number
            ),
            reraise=True,
        )
        return attempts(self._call, text=text, sort="relevance", media="photos", **parameters)

    def _call(self, **parameters: Any) -> dict[str, Any]:
        self._quota.take()
        try:
            reply = self._api.photos.search(**parameters)
        except flickrapi.FlickrError as error:
            raise self._classified(error) from None
        except requests.Timeout:
            raise TransientError("no answer in time") from None
        except requests.RequestException as error:
            raise TransientError(f"the connection failed ({type(error).__name__})") from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise TransientError("a reply that is not Flickr's JSON") from None
        if photos_in(reply) is None:
            raise TransientError("a reply that lists no photos")
        return reply

    def _classified(self, error: flickrapi.FlickrError) -> Exception:
        message = str(error).removeprefix("Error: ")
        for secret in self._credentials:
            message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", message)
        if error.code in BAD_CREDENTIAL_CODES:
            return RefusedError(f"Flickr refused {' or '.join(CREDENTIALS)}: error {message[:200]}")
        if error.code is not None:
            kind = TransientError if error.code in TRANSIENT_CODES else QueryError
            return kind(f"error {message[:200]}")
        # flickrapi keeps an HTTP status only in its message.
        status = int(found[1]) if (found := re.search(r"Status code (\d+)", str(error))) else 500
        if status in REFUSING_STATUSES:
            return RefusedError(f"Flickr answered HTTP {status}; check the key and the endpoint")
        kind = TransientError if status in (408, 429) or status >= 500 else QueryError
        return kind(f"HTTP {status}")
