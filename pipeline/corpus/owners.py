"""Owners are stored as keyed hashes: equal for one person, useless without the key."""

import hmac
import os
import secrets
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa

from pipeline.corpus.schema import with_column
from pipeline.errors import InputError
from pipeline.store.local import Store

KEY_FILE = "state/owner-key"
KEY_VARIABLE = "TAGVEC_OWNER_KEY"
FORGOTTEN = "state/forgotten"  # a file for each hash
FORGOTTEN_KEYS = "state/forgotten-keys"  # a file for the id of each key that made those hashes
FORGOTTEN_RECORDS = "records of forgotten owners"
HASHES_REMEMBERED = 1 << 17  # the same people upload again and again


@dataclass(frozen=True)
class OwnerKey:
    """The secret with which owners' names are hashed."""

    secret: bytes = field(repr=False)

    @property
    def id(self) -> str:
        """A name for the key in manifests, which does not give it away."""
        return hmac.digest(self.secret, b"key id", "sha256")[:8].hex()

    def hash(self, owner: str) -> str:
        """The hash that is stored in place of an owner's name."""
        # A spreadsheet may recompose an accent, or turn 42 into 42.0.
        spelling = unicodedata.normalize("NFC", owner)
        if spelling.endswith(".0") and spelling[:-2].isdecimal():
            spelling = spelling[:-2]
        return hmac.digest(self.secret, b"owner " + spelling.encode(), "sha256")[:16].hex()

    def hash_owners(self, table: pa.Table) -> pa.Table:
        """The table with each name in its `owner` column replaced by its hash."""
        owners = table["owner"].combine_chunks().dictionary_encode()
        hash_name = _cached_hasher(self.secret)
        hashes = pa.array(map(hash_name, owners.dictionary.to_pylist()), pa.string())
        return with_column(table, "owner", hashes.take(owners.indices))


@lru_cache(maxsize=1)
def _cached_hasher(secret: bytes) -> Callable[[str], str]:
    """`OwnerKey.hash` with a cache that lasts from one table to the next."""
    return lru_cache(maxsize=HASHES_REMEMBERED)(OwnerKey(secret).hash)


def owner_key(store: Store) -> OwnerKey:
    """The key to hash new records with. One that would let forgotten owners in is refused."""
    key = _configured_key(store)
    if store.names(FORGOTTEN):
        # A store that was last used by tagvec 0.1 does not say which key it forgot with.
        _require_among(key, set(store.names(FORGOTTEN_KEYS)) or _keys_in_use(store))
    return key


def key_for_forgetting(store: Store) -> OwnerKey:
    """The key to forget an owner with, which is then noted. It may be any of the store's."""
    key = _configured_key(store)
    if store.names(FORGOTTEN):
        _require_among(key, set(store.names(FORGOTTEN_KEYS)) | _keys_in_use(store))
    store.create(f"{FORGOTTEN_KEYS}/{key.id}", b"")
    return key


def _configured_key(store: Store) -> OwnerKey:
    """The environment's key, or else the store's, which is made on first use."""
    secret = os.environ.get(KEY_VARIABLE, "").strip().encode() or store.read(KEY_FILE)
    if secret is None:
        store.create(KEY_FILE, secrets.token_hex(32).encode(), private=True)
        return _configured_key(store)  # read it back, since another process may have been first
    return OwnerKey(secret.strip())


def _keys_in_use(store: Store) -> set[str]:
    """The ids of the keys of the stored corpora, or if there are none, of the store's own key."""
    ids = {corpus.manifest.settings["owner_key"] for corpus in store.all("corpus")}
    secret = store.read(KEY_FILE)
    if not ids and secret:
        ids.add(OwnerKey(secret.strip()).id)
    return ids


def _require_among(key: OwnerKey, ids: set[str]) -> None:
    if ids and key.id not in ids:
        raise InputError(
            "this store's forgotten owners were hashed with another owner key, so this one would "
            f"let their records back in; set {KEY_VARIABLE} to what it was then, or unset it if "
            "it was not set"
        )


def forgotten_owners(store: Store) -> frozenset[str]:
    """The hashes of the owners whose records must be left out."""
    return frozenset(store.names(FORGOTTEN))


def without_owners(table: pa.Table, hashes: Collection[str]) -> pa.Table:
    """The records whose owner is none of these."""
    if not hashes:
        return table
    import pyarrow.compute as pc

    return table.filter(pc.invert(pc.is_in(table["owner"], pa.array(hashes, pa.string()))))
