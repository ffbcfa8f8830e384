"""Calls to `flickr.photos.search`: paced, retried, and silent about the key."""

import logging
import os
import re
from collections.abc import Callable
from typing import Any

import flickrapi
import requests
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from pipeline.errors import InputError
from pipeline.sources.flickr.plan import Quota
from pipeline.sources.flickr.replies import (
    TRANSIENT_STATUSES,
    QueryError,
    RefusedError,
    TransientError,
    photos_in,
)

CREDENTIALS = ("FLICKR_API_KEY", "FLICKR_API_SECRET")
ATTEMPTS = 8
MAX_MESSAGE_LENGTH = 200
# Codes are Flickr's own, in the body of a reply; statuses are HTTP's.
TRANSIENT_CODES = frozenset([0, 10, 105, 106, 201])
BAD_CREDENTIAL_CODES = frozenset([96, 97, 98, 99, 100])
REFUSING_STATUSES = frozenset([401, 403, 404, 405])
# These log the API key.
LEAKING_LOGGERS = ("flickrapi", "requests_oauthlib", "oauthlib")


class Client:
    """Searches Flickr within a quota, with the credentials from the environment."""

    def __init__(
        self, endpoint: str, timeout: float, quota: Quota, on_retry: Callable[[str, int], None]
    ) -> None:
        """`on_retry` is called with the problem and the number of each attempt that is retried."""
        key, secret = (os.environ.get(name, "").strip() for name in CREDENTIALS)
        if not key or not secret:
            raise InputError(
                f"set {' and '.join(CREDENTIALS)}; without a key, "
                "`tagvec import --classes` takes the same photos from YFCC100M"
            )
        for name in LEAKING_LOGGERS:
            logger = logging.getLogger(name)
            logger.handlers = [logging.NullHandler()]
            logger.propagate = False
        self._api = flickrapi.FlickrAPI(
            key, secret, format="parsed-json", store_token=False, timeout=timeout
        )
        self._api.REST_URL = endpoint
        self._credentials = (key, secret)
        self._quota = quota
        self._on_retry = on_retry

    def search(self, text: str, **parameters: Any) -> dict[str, Any]:
        """Search by relevance, and return a reply that lists photos."""

        def report(state: RetryCallState) -> None:
            error = state.outcome.exception() if state.outcome else None
            self._on_retry(f"{text}: {error}", state.attempt_number)

        first_wait = min(max(2 * self._quota.interval, 0.05), 2)  # seconds
        retrying = Retrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_exponential(multiplier=first_wait),
            sleep=self._quota.sleep,
            before_sleep=report,
            reraise=True,
        )
        return retrying(self._call, text=text, sort="relevance", media="photos", **parameters)

    def _call(self, **parameters: Any) -> dict[str, Any]:
        self._quota.take()
        try:
            reply = self._api.photos.search(**parameters)
        except flickrapi.FlickrError as error:
            raise self._translate(error) from None
        except requests.Timeout:
            raise TransientError("no answer in time") from None
        except requests.RequestException as error:
            raise TransientError(f"the connection failed ({type(error).__name__})") from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise TransientError("a reply that is not Flickr's JSON") from None
        if photos_in(reply) is None:
            raise TransientError("a reply that lists no photos")
        return reply

    def _translate(self, error: flickrapi.FlickrError) -> Exception:
        """The error of ours that says what to do next."""
        if error.code is None:
            # flickrapi keeps an HTTP status only in its message.
            status = re.search(r"Status code (\d+)", str(error))
            return _status_error(int(status[1]) if status else 500)
        message = self._redact(str(error).removeprefix("Error: "))[:MAX_MESSAGE_LENGTH]
        if error.code in BAD_CREDENTIAL_CODES:
            return RefusedError(f"Flickr refused {' or '.join(CREDENTIALS)}: error {message}")
        if error.code in TRANSIENT_CODES:
            return TransientError(f"error {message}")
        return QueryError(f"error {message}")

    def _redact(self, message: str) -> str:
        """Hide the key and the secret, wherever they are not part of a longer word."""
        for secret in self._credentials:
            message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", message)
        return message


def _status_error(status: int) -> Exception:
    if status in REFUSING_STATUSES:
        return RefusedError(f"Flickr answered HTTP {status}; check the key and the endpoint")
    if status in TRANSIENT_STATUSES or status >= 500:
        return TransientError(f"HTTP {status}")
    return QueryError(f"HTTP {status}")
