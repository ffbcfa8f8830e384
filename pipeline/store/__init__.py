"""Where artifacts live, and how they are recognised."""

import os
from contextlib import suppress
from pathlib import Path

from pipeline.errors import InputError
from pipeline.store.local import GITIGNORE, MARK_CONTENT, Store
from pipeline.store.manifest import MANIFEST
from pipeline.store.ownership import STORE_FOLDERS, STORE_MARK
from pipeline.store.remote import RemoteStore

DEFAULT_STORE = "tagvec-store"


def open_store(location: str | None) -> Store:
    """Open the store at `location`, or else at $TAGVEC_STORE, or else in the default folder."""
    location = location or os.environ.get("TAGVEC_STORE") or DEFAULT_STORE
    if location.startswith("s3://"):
        store: Store = RemoteStore(location)
    elif "://" in location:
        raise InputError(f"a store is a local folder or s3://BUCKET/PREFIX, not {location}")
    else:
        store = Store(Path(location).expanduser())
        if not store.root.exists():
            return store  # it is made and marked when something is first written
        if not store.root.is_dir():
            raise InputError(f"{location} is a file, and a store is a folder")
    _claim(store, location)
    return store


def _claim(store: Store, location: str) -> None:
    """Mark an empty folder or an unmarked store as a store, and refuse any other folder."""
    names = set(store.names("")) - {"lost+found"}
    # Read after the listing, since a command that is making the store writes the mark first.
    if store.read(STORE_MARK) is not None:
        return
    if not names:
        store.create(STORE_MARK, MARK_CONTENT)
    elif _is_unmarked_store(store, names):
        with suppress(OSError, InputError):  # it may be open only for reading
            store.create(STORE_MARK, MARK_CONTENT)
    else:
        raise InputError(
            f"{location} is not a tagvec store, and holds other files, such as {min(names)!r}; "
            "name a new or empty folder as the store"
        )


def _is_unmarked_store(store: Store, names: set[str]) -> bool:
    """Stores that were made without a mark are recognised by their content."""
    state = store.names("state")
    if names == {"state"} and not state:
        return True
    if names <= set(STORE_FOLDERS) and store.read(".gitignore") == GITIGNORE and state:
        return True
    if "owner-key" in state or store.generated_names("state/locks"):
        return True
    for kind in store.names("artifacts"):
        for fingerprint in store.generated_names(f"artifacts/{kind}"):
            if MANIFEST in store.names(f"artifacts/{kind}/{fingerprint}"):
                return True
    return False
