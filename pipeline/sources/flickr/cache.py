"""Each query's photos, stored once for every class list, and the pages of unfinished queries.

state/flickr/1/SCOPE/QUERY-FETCHED-COVERS-CHECKSUM.parquet

The names say all that planning needs, so one listing is the index, on S3 as on a disk.
"""

import hashlib
import json
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.classes.queries import query_key
from pipeline.corpus.owners import OwnerKey
from pipeline.corpus.schema import SCHEMA, Record
from pipeline.errors import InputError
from pipeline.sources.flickr.replies import Page, Photo
from pipeline.sources.flickr.search import Request
from pipeline.store.local import Store
from pipeline.store.manifest import digest

CACHE = "state/flickr/1"  # the number is the format version
ANY_LIMIT = 10**9  # what an entry covers if Flickr had no more
DRAFTS = "state/flickr-drafts/1"
MAX_AGE_SECONDS = 31 * 86_400


@dataclass(frozen=True)
class Entry:
    """One stored answer to a query, as its file's name describes it."""

    query: str  # its `query_hash`
    fetched: int  # Unix time
    covers: int  # the highest limit that it answers
    checksum: str

    @property
    def name(self) -> str:
        """The name of the entry's file."""
        return f"{self.query}-{self.fetched}-{self.covers}-{self.checksum}.parquet"


def query_hash(query: str) -> str:
    """Return the hash that stands for a query in file names."""
    return digest(query_key(query))[:24]


class QueryCache:
    """The stored photos of every query that was collected."""

    def __init__(self, store: Store, scope: str) -> None:
        self.store = store
        self.scope = scope

    @classmethod
    def of(cls, store: Store, endpoint: str, key: OwnerKey) -> "QueryCache":
        """Open the cache of one endpoint and one owner key."""
        # They are kept apart so that a test server's answers never pass for Flickr's.
        endpoint_hash = digest(endpoint.rstrip("/"))[:12]
        return cls(store, scope=f"{endpoint_hash}-{key.id}")

    @cached_property
    def entries(self) -> defaultdict[str, list[Entry]]:
        """The stored entries, by the hash of their query."""
        entries = defaultdict(list)
        for name in self.store.names(f"{CACHE}/{self.scope}"):
            if name.endswith(".parquet"):
                query, fetched, covers, checksum = name.removesuffix(".parquet").split("-")
                entries[query].append(Entry(query, int(fetched), int(covers), checksum))
        return entries

    def find(self, query: str, limit: int) -> Entry | None:
        """Return the newest entry that answers a query up to `limit` photos, if any does."""
        stored = self.entries.get(query_hash(query), [])
        usable = [entry for entry in stored if entry.covers >= limit]
        return max(usable, key=lambda entry: entry.fetched, default=None)

    def read(self, entry: Entry) -> pa.Table:
        """Return an entry's records. A damaged entry is deleted, and raises an error."""
        name = self._path(entry)
        content = self.store.read(name)
        if content is None or _checksum(content) != entry.checksum:
            self.store.delete(name)
            raise InputError(f"the store's {name} was damaged or replaced; run the command again")
        return pq.ParquetFile(pa.BufferReader(content)).read().cast(SCHEMA)

    def put(self, entry: Entry, records: pa.Table) -> None:
        """Store `records` under their own checksum, in place of the entries they make needless."""
        sink = pa.BufferOutputStream()
        pq.write_table(records, sink, compression="zstd")
        content = sink.getvalue().to_pybytes()
        entry = replace(entry, checksum=_checksum(content))
        self.store.create(self._path(entry), content)
        kept = [entry]
        for other in set(self.entries[entry.query]) - {entry}:
            if other.covers <= entry.covers and other.fetched <= entry.fetched:
                self.store.delete(self._path(other))
            else:
                kept.append(other)
        self.entries[entry.query] = kept

    def _path(self, entry: Entry) -> str:
        return f"{CACHE}/{self.scope}/{entry.name}"


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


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
        draft = page._asdict() | {"fetched": time.time()}
        self._store.write(self._path(request), json.dumps(draft).encode())

    def clear(self) -> None:
        """Delete all the saved pages of the query."""
        self._store.delete(self._folder)

    def _path(self, request: Request) -> str:
        return f"{self._folder}/{digest(request)[:16]}.json"
