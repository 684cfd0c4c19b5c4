"""Derives a key for each purpose from a device's one secret, with keyed BLAKE2b."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import nacl.signing
import nacl.utils

SECRET_BYTES = 32


@dataclass(frozen=True)
class DeviceKey:
    secret: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> "DeviceKey":
        return cls(nacl.utils.random(SECRET_BYTES))

    def derive(self, purpose: str) -> bytes:
        return hashlib.blake2b(purpose.encode(), key=self.secret, digest_size=32, person=b"tickwell/v1").digest()

    @property
    def database(self) -> bytes:
        return self.derive("database")

    @cached_property
    def signing(self) -> nacl.signing.SigningKey:
        return nacl.signing.SigningKey(self.derive("signing"))

    @cached_property
    def public(self) -> bytes:
        return bytes(self.signing.verify_key)

    @cached_property
    def peer_id(self) -> str:
        return peer_id(self.public)


def peer_id(public_key: bytes) -> str:
    """Returns a device's name among its peers: the fingerprint of its signing key."""
    return hashlib.blake2b(public_key, digest_size=16, person=b"tickwell/peer").hexdigest()
