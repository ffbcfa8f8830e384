"""Downloading over HTTP: resumed where it stopped, and checked before it gets its name."""

import glob
import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import requests
from filelock import FileLock
from requests.adapters import HTTPAdapter, Retry
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential
from urllib3.exceptions import HTTPError as TransportError

from pipeline.errors import InputError
from pipeline.store.manifest import digest

TIMEOUT = 60
ATTEMPTS = 5  # in a row without a new byte
BUSY_STATUSES = (429, 503)
BUSY_ATTEMPTS = 35  # Common Crawl is busy for long spells, so these last half an hour
CHUNK = 1 << 16
VERSION_ID_LENGTH = 8


class TransientError(InputError):
    """A failure that may not happen again, such as a broken connection."""


class MissingError(InputError):
    """The server has no such file."""


class _WhileBusy(Retry):
    """Waits as long as `Retry-After` says, or else from a second up to a minute."""

    def get_backoff_time(self) -> float:
        seconds = min(2 ** (len(self.history) - 1), 60)
        logging.getLogger("tagvec").warning("the server is busy; asking again in %d s", seconds)
        return seconds


_with_retries = retry(
    retry=retry_if_exception_type(TransientError),
    stop=stop_after_attempt(ATTEMPTS),
    wait=wait_exponential(),
    reraise=True,
)


@dataclass(frozen=True)
class Remote:
    """What a server says about a file."""

    url: str
    size: int | None
    version: str  # changes when the file does; empty if the server does not say


def user_agent() -> str:
    """Who is asking. Wikimedia refuses agents that say too little, and wants a contact."""
    contact = ascii(os.environ.get("TAGVEC_CONTACT") or "word vectors from picture tags")[1:-1]
    return f"tagvec/{version('tagvec')} ({contact}) {requests.utils.default_user_agent()}"


@_with_retries
def describe(url: str) -> Remote:
    """Ask the server for a file's size and version, without downloading it."""
    with _get(url) as response:
        headers = response.headers
    if headers.get("Content-Type", "").startswith("text/html"):
        raise InputError(f"{url} is a web page, not a file of data")
    size = headers.get("Content-Length", "")
    tag = headers.get("ETag", "")
    if not tag.startswith('"'):  # missing, or a weak tag, which If-Range does not accept
        tag = headers.get("Last-Modified", "")
    return Remote(url, int(size) if size.isdecimal() else None, tag)


def download(
    remote: Remote,
    path: Path,
    checksum: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> None:
    """Download to `path`, resuming any earlier try. `checksum` is as for `matches`."""
    # The name keeps the start of one version from being joined to the end of another.
    version_id = digest([remote.size, remote.version or remote.url])[:VERSION_ID_LENGTH]
    part = path.with_name(f"{path.name}.{version_id}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")) as lock:
        any_version = "[0-9a-f]" * VERSION_ID_LENGTH
        for other in path.parent.glob(f"{glob.escape(path.name)}.{any_version}.part"):
            if other != part:
                other.unlink()
        part.touch()
        require_space(path, (remote.size or 0) - part.stat().st_size)
        complete = False
        while not complete:
            complete = _resume(remote, part, progress)
        if checksum and not matches(part, checksum):
            part.unlink()
            raise InputError(
                f"{remote.url} does not match its checksum ({checksum}); it was deleted"
            )
        part.replace(path)
        Path(lock.lock_file).unlink(missing_ok=True)


def matches(path: Path, checksum: str) -> bool:
    """Whether a file has this checksum, given as an algorithm's name, a colon and the digest."""
    algorithm, _, expected = checksum.lower().partition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected


def require_space(path: Path, size: int) -> None:
    """Refuse to write `size` more bytes to `path` if its disk lacks the space."""
    free = shutil.disk_usage(path.parent).free
    if size > free:
        raise InputError(
            f"{path} needs {size / 1e9:,.1f} GB more, and {free / 1e9:,.1f} GB is free"
        )


@_with_retries
def _resume(remote: Remote, part: Path, progress: Callable[[float], None]) -> bool:
    """Fetch more of the file, and say if that was all of it."""
    offset = part.stat().st_size
    if offset == remote.size:
        return True
    headers = {}
    if remote.size and 0 < offset < remote.size:
        headers["Range"] = f"bytes={offset}-"
        if remote.version:
            headers["If-Range"] = remote.version
    try:
        with _get(remote.url, headers) as response:
            is_resumed = response.headers.get("Content-Range", "").startswith(f"bytes {offset}-")
            if response.status_code == requests.codes.partial_content and not is_resumed:
                raise InputError(f"{remote.url} sent another part of the file than was asked for")
            with part.open("ab" if is_resumed else "wb") as file:
                for chunk in response.raw.stream(CHUNK, decode_content=False):
                    file.write(chunk)
                    progress(file.tell() / remote.size if remote.size else 0)
    except TransientError:
        if part.stat().st_size <= offset:
            raise
        return False  # some bytes arrived, so the count of attempts starts again
    size = part.stat().st_size
    if remote.size is None or size == remote.size:
        return True
    if is_resumed and offset < size < remote.size:
        return False
    raise InputError(f"{remote.url} changed while it was fetched; run the command again")


@contextmanager
def _get(url: str, headers: dict[str, str] | None = None) -> Iterator[requests.Response]:
    """A streaming GET request, whose failures are raised as this module's errors."""
    headers = (headers or {}) | {"Accept-Encoding": "identity", "User-Agent": user_agent()}
    retries = _WhileBusy(
        BUSY_ATTEMPTS,
        connect=0,
        read=0,
        other=0,
        status_forcelist=BUSY_STATUSES,
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retries))
    try:
        with session, session.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            if not response.ok:
                raise _error_of(url, response)
            yield response
    except (requests.RequestException, TransportError) as error:
        message = f"cannot fetch {url} ({type(error).__name__})"
        if isinstance(error, ValueError):  # a malformed address
            raise InputError(message) from None
        raise TransientError(message) from None


def _error_of(url: str, response: requests.Response) -> InputError:
    status = response.status_code
    message = f"{url} answered HTTP {status} {response.reason}"
    if status == requests.codes.forbidden:
        return InputError(f"{message}; some hosts want your e-mail address in TAGVEC_CONTACT")
    if status == requests.codes.request_timeout or (status >= 500 and status not in BUSY_STATUSES):
        return TransientError(message)
    return MissingError(message) if status == requests.codes.not_found else InputError(message)
