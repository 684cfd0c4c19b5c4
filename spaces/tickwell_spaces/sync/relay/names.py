"""What an account's things are called on a relay: keyed hashes, which only its devices can work out."""

import hashlib

from tickwell_spaces import catalog
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import signed


class Names:
    def __init__(self, secret: bytes) -> None:
        self._key = hashlib.blake2b(secret, digest_size=32, person=b"tickwell/relay").digest()

    @classmethod
    def of_account(cls, snapshot: Snapshot) -> "Names":
        """The first space's id is random, never changes, and is in every copy of the account and nowhere else."""
        return cls(catalog.list_spaces(snapshot)[0].id.encode())

    def key(self, purpose: str, *parts: str | int | float) -> bytes:
        return hashlib.blake2b(signed.pack((purpose, *parts)), key=self._key, digest_size=32).digest()

    def name(self, purpose: str, *parts: str | int | float) -> str:
        """24 hex digits, so it can be a stream, a bucket, a key or part of a subject."""
        return self.key("name", purpose, *parts)[:12].hex()
