"""The replies of `flickr.photos.search`, live or saved, and how a call ends badly."""

from http import HTTPStatus
from typing import Any, NamedTuple

from pipeline.corpus.schema import Record
from pipeline.errors import InputError

# The HTTP statuses under 500 after which the same request may still work.
TRANSIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
MAX_DIGITS = 18  # what surely fits in 64 bits


class QueryError(Exception):
    """This query fails; others may not."""


class TransientError(QueryError):
    """The same call may work later."""


class RefusedError(InputError):
    """No call will work with this key and endpoint."""


class StoppedError(Exception):
    """The run may make no more calls."""


class Photo(NamedTuple):
    """A search result: its record, and when it was uploaded."""

    record: Record
    uploaded: int  # Unix time, or 0 if the reply does not say


class Page(NamedTuple):
    """One page of search results."""

    photos: list[Photo]
    pages: int  # how many pages Flickr says that the search has
    total: int  # and how many photos


def is_reply(content: dict[str, Any]) -> bool:
    """Whether a JSON object is a reply of the API, and not a single photo."""
    return content.get("stat") in ("ok", "fail") or photos_in(content) is not None


def photos_in(reply: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the photos that a reply lists, or None if it is another kind of reply."""
    listing = reply.get("photos") or reply.get("photoset")
    if not isinstance(listing, dict):
        return None
    photos = listing.get("photo")
    if not isinstance(photos, list) or not all(isinstance(photo, dict) for photo in photos):
        return None
    # An album names its owner once.
    return [{"owner": listing.get("owner")} | photo for photo in photos]


def photo_values(photo: dict[str, Any]) -> dict[str, Any]:
    """Return a photo's raw values, under the fields of a record."""
    tags = photo.get("tags")
    return {
        "id": photo.get("id"),
        "owner": photo.get("owner"),
        "title": photo.get("title"),
        "tags": tags.split() if isinstance(tags, str) else tags,  # a machine tag may hold a comma
        "source": "flickr",
    }


def parse_count(value: object) -> int:
    """Read a number that Flickr may send as a number or a string. Anything else is 0."""
    text = str(value)
    if text.isdecimal() and len(text) <= MAX_DIGITS:
        return int(text)
    return 0
