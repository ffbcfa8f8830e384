"""Owners are stored as keyed hashes: equal for one person, useless without the key."""

import hmac
import os
import secrets
from dataclasses import dataclass, field

from pipeline.store.local import Store

KEY_FILE = "state/owner-key"
KEY_VARIABLE = "TAGVEC_OWNER_KEY"


@dataclass(frozen=True)
class OwnerKey:
    secret: bytes = field(repr=False)

    @property
    def id(self) -> str:
        """Names the key in manifests without giving it away."""
        return hmac.digest(self.secret, b"key id", "sha256")[:8].hex()

    def hash(self, owner: str) -> str:
        return hmac.digest(self.secret, b"owner " + owner.encode(), "sha256")[:16].hex()


def owner_key(store: Store) -> OwnerKey:
    """The environment's key, or else the store's, which is made on first use."""
    secret = os.environ.get(KEY_VARIABLE, "").encode() or store.read(KEY_FILE)
    if secret is None:
        store.create(KEY_FILE, secrets.token_hex(32).encode(), private=True)
        return owner_key(store)
    return OwnerKey(secret.strip())
