"""Downloading over HTTP: resumed where it stopped, and checked before it gets its name."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests
from filelock import FileLock
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential
from urllib3.exceptions import HTTPError as TransportError

from pipeline.errors import InputError
from pipeline.store.manifest import digest

TIMEOUT = 60
ATTEMPTS = 5  # in a row without a new byte
CHUNK = 1 << 16


class HiccupError(InputError):
    """Worth another try."""


class MissingError(InputError):
    """The server has no such file."""


# Common Crawl asks for a second between tries.
retried = retry(
    retry=retry_if_exception_type(HiccupError),
    stop=stop_after_attempt(ATTEMPTS),
    wait=wait_exponential(),
    reraise=True,
)


@dataclass(frozen=True)
class Remote:
    url: str
    size: int | None
    version: str  # changes when the file does; empty if the server does not say


@retried
def describe(url: str) -> Remote:
    with _get(url) as response:
        headers = response.headers
    if headers.get("Content-Type", "").startswith("text/html"):
        raise InputError(f"{url} is a web page, not a file of data")
    size, tag = headers.get("Content-Length", ""), headers.get("ETag", "")
    version = tag if tag.startswith('"') else headers.get("Last-Modified", "")  # not a weak tag
    return Remote(url, int(size) if size.isdecimal() else None, version)


def download(
    remote: Remote,
    path: Path,
    checksum: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> None:
    """`checksum` is an algorithm's name, a colon, and the digest."""
    # The name keeps the start of one version from being joined to the end of another.
    part = path.with_name(
        f"{path.name}.{digest([remote.size, remote.version or remote.url])[:8]}.part"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")) as lock:
        for other in path.parent.iterdir():
            if other != part and other.suffix == ".part" and other.stem[:-9] == path.name:
                other.unlink()
        part.touch()
        require_space(path, (remote.size or 0) - part.stat().st_size)
        while not _go_on(remote, part, progress):
            pass
        if checksum and not matches(part, checksum):
            part.unlink()
            raise InputError(
                f"{remote.url} does not match its checksum ({checksum}); it was deleted"
            )
        part.replace(path)
        Path(lock.lock_file).unlink(missing_ok=True)


def matches(path: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.lower().partition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected


def require_space(path: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(path.parent).free):
        raise InputError(
            f"{path} needs {size / 1e9:,.1f} GB more, and {free / 1e9:,.1f} GB is free"
        )


@retried
def _go_on(remote: Remote, part: Path, progress: Callable[[float], None]) -> bool:
    """Fetch more of the file, and say if that was all of it."""
    had = part.stat().st_size
    if had == remote.size:
        return True
    resumable = had and remote.size and had < remote.size
    headers = {"Range": f"bytes={had}-", "If-Range": remote.version} if resumable else {}
    try:
        with _get(remote.url, headers) as response:
            is_rest = response.headers.get("Content-Range", "").startswith(f"bytes {had}-")
            if response.status_code == requests.codes.partial_content and not is_rest:
                raise InputError(f"{remote.url} sent another part of the file than was asked for")
            with part.open("ab" if is_rest else "wb") as file:
                for chunk in response.raw.stream(CHUNK, decode_content=False):
                    file.write(chunk)
                    progress(file.tell() / remote.size if remote.size else 0)
    except HiccupError:
        if part.stat().st_size <= had:
            raise
        return False
    if remote.size in (None, part.stat().st_size):
        return True
    if is_rest and had < part.stat().st_size < (remote.size or 0):
        return False
    raise InputError(f"{remote.url} changed while it was fetched; run the command again")


@contextmanager
def _get(url: str, headers: dict[str, str] | None = None) -> Iterator[requests.Response]:
    filled = {name: value for name, value in (headers or {}).items() if value}
    filled |= {"Accept-Encoding": "identity", "User-Agent": "tagvec"}
    try:
        with requests.get(url, headers=filled, stream=True, timeout=TIMEOUT) as response:
            if not response.ok:
                is_passing = response.status_code in (408, 429) or response.status_code >= 500
                final = MissingError if response.status_code == 404 else InputError
                kind = HiccupError if is_passing else final
                raise kind(f"{url} answered HTTP {response.status_code} {response.reason}")
            yield response
    except (requests.RequestException, TransportError) as error:
        kind = InputError if isinstance(error, ValueError) else HiccupError  # a malformed address
        raise kind(f"cannot fetch {url} ({type(error).__name__})") from None
