"""Where artifacts live, and how they are recognised."""

import os
from pathlib import Path

from pipeline.errors import InputError
from pipeline.store.local import Store
from pipeline.store.remote import RemoteStore

DEFAULT_STORE = "tagvec-store"


def open_store(location: str | None) -> Store:
    """Open the store at `location`, or else at $TAGVEC_STORE, or else in the default folder."""
    location = location or os.environ.get("TAGVEC_STORE") or DEFAULT_STORE
    if location.startswith("s3://"):
        return RemoteStore(location)
    if "://" in location:
        raise InputError(f"a store is a local folder or s3://BUCKET/PREFIX, not {location}")
    return Store(Path(location).expanduser())
