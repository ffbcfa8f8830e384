"""The pages of a query that is not finished, so that a later run need not ask for them again."""

import json
import time

from pipeline.corpus.schema import Record
from pipeline.sources.flickr.cache import QueryCache, query_hash
from pipeline.sources.flickr.replies import Page, Photo
from pipeline.sources.flickr.search import Request
from pipeline.store.manifest import digest

DRAFTS = "state/flickr-drafts/1"
MAX_AGE_SECONDS = 31 * 86_400


class Drafts:
    """The saved pages of one query, from which an interrupted run resumes."""

    def __init__(self, cache: QueryCache, query: str) -> None:
        self._store = cache.store
        self._folder = f"{DRAFTS}/{cache.scope}/{query_hash(query)}"

    def get(self, request: Request) -> Page | None:
        """Return the saved answer to a request, unless there is none or it is too old."""
        content = self._store.read(self._path(request))
        if not content:
            return None
        draft = json.loads(content)
        if not draft or time.time() - draft["fetched"] > MAX_AGE_SECONDS:
            return None
        photos = [Photo(Record(*record), uploaded) for record, uploaded in draft["photos"]]
        return Page(photos, draft["pages"], draft["total"])

    def put(self, request: Request, page: Page) -> None:
        """Save the answer to a request."""
        draft = {
            "photos": page.photos,
            "pages": page.pages,
            "total": page.total,
            "fetched": time.time(),
        }
        self._store.write(self._path(request), json.dumps(draft).encode())

    def clear(self) -> None:
        """Delete all the saved pages of the query."""
        self._store.delete(self._folder)

    def _path(self, request: Request) -> str:
        return f"{self._folder}/{digest(request)[:16]}.json"
