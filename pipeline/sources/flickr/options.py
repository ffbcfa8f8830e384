"""The options of everything that calls Flickr."""

from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator

from embeddings.recipes.visualness import MAX_IMAGES, MIN_IMAGES
from pipeline.engine.options import Options

FLICKR_CALLS_PER_HOUR = 3600


class FlickrOptions(Options):
    """Where the API is, and how fast to call it."""

    endpoint: str = Field(
        default="https://api.flickr.com/services/rest/", description="The API's address."
    )
    calls_per_hour: int = Field(
        default=3500, ge=1, description="Searches an hour; Flickr allows 3,600 per key."
    )
    timeout: float = Field(default=30, gt=0, le=3600, description="Seconds to wait for a reply.")

    @field_validator("endpoint")
    @classmethod
    def _check_endpoint(cls, endpoint: str) -> str:
        address = urlsplit(endpoint)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("give an http:// or https:// address")
        return endpoint

    @field_validator("calls_per_hour")
    @classmethod
    def _check_rate(cls, rate: int, info: ValidationInfo) -> int:
        host = urlsplit(info.data.get("endpoint", "")).hostname
        is_flickr = f".{host}".endswith(".flickr.com")
        if is_flickr and rate > FLICKR_CALLS_PER_HOUR:
            raise ValueError(f"Flickr disables keys that pass {FLICKR_CALLS_PER_HOUR:,} an hour")
        return rate


class CollectOptions(FlickrOptions):
    """How many photos to collect, and when to collect them again."""

    limit: int = Field(default=5000, ge=1, le=100_000, description="Photos per query.")
    max_calls: int | None = Field(default=None, ge=0, description="Stop after this many calls.")
    max_age: float = Field(
        default=180, ge=0, description="Refresh queries stored more than this many days ago."
    )


class VisualnessOptions(FlickrOptions):
    """How many photos a word's visualness is measured on."""

    limit: int = Field(default=MAX_IMAGES, ge=2, le=500, description="Images per word.")
    min_images: int = Field(
        default=MIN_IMAGES, ge=2, le=500, description="A word with fewer gets the neutral score."
    )
    max_downloads: int | None = Field(
        default=None, ge=0, description="Stop after this many downloads."
    )
    downloads_per_hour: int | None = Field(
        default=None, ge=1, description="Downloads an hour [default: as many as calls]."
    )

    @property
    def pace(self) -> int:
        """Downloads an hour."""
        return self.downloads_per_hour or self.calls_per_hour
