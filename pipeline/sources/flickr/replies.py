"""The replies of `flickr.photos.search`, live or saved."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pipeline.corpus.schema import Record


class Photo(NamedTuple):
    record: Record
    uploaded: int  # Unix time, or 0 if the reply does not say


@dataclass(frozen=True)
class Page:
    photos: list[Photo]
    pages: int
    total: int


def is_reply(content: dict[str, Any]) -> bool:
    return content.get("stat") in ("ok", "fail") or photos_in(content) is not None


def photos_in(reply: dict[str, Any]) -> list[dict[str, Any]] | None:
    """None if the reply is not a list of photos."""
    listing = reply.get("photos") or reply.get("photoset")
    photos = listing.get("photo") if isinstance(listing, dict) else None
    if isinstance(photos, list) and all(isinstance(photo, dict) for photo in photos):
        # An album names its owner once.
        return [{"owner": listing.get("owner")} | photo for photo in photos]  # type: ignore[union-attr]
    return None


def photo_values(photo: dict[str, Any]) -> dict[str, Any]:
    tags = photo.get("tags")
    return {
        "id": photo.get("id"),
        "owner": photo.get("owner"),
        "title": photo.get("title"),
        "tags": tags.split() if isinstance(tags, str) else tags,  # a machine tag may hold a comma
        "source": "flickr",
    }


def counter(value: object) -> int:
    """Flickr has sent its counters as numbers, as strings and as empty strings."""
    return int(text) if (text := str(value)).isdecimal() and len(text) < 19 else 0
