"""Seal a message for the devices of a roster: XChaCha20-Poly1305 under a sending key, then the sender's signature.

A sending key belongs to one process and one set of recipients, each of which gets it in a sealed box. So any change
of the roster rotates it, no removed device ever held a key that is still in use, and no key needs agreeing on.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, NamedTuple

import nacl.exceptions
import nacl.public
import nacl.secret
import nacl.signing
import nacl.utils
from pydantic import Field

from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.sync import signed

_KEYS_KEPT = 4
_ID_BYTES = 8


class _Envelope(NamedTuple):
    key_id: Annotated[bytes, Field(min_length=_ID_BYTES, max_length=_ID_BYTES)]
    boxes: list[bytes]
    """The key, for each recipient. They are left out where the receiver is known to have it."""
    sealed: bytes


class SendingKey:
    def __init__(self, sender: DeviceKey, recipients: frozenset[bytes], for_sender: bool = False) -> None:
        secret = nacl.utils.random(nacl.secret.Aead.KEY_SIZE)
        self._sender, self._cipher, self._id = sender, nacl.secret.Aead(secret), nacl.utils.random(_ID_BYTES)
        self.kept = self._id + secret
        """As an `Opener` keeps it."""
        recipients = recipients if for_sender else recipients - {sender.public}
        # Without names, so that a carrier does not learn the recipients.
        self._boxes = sorted(seal_to(public_key, secret) for public_key in recipients)

    def seal(self, message: bytes, with_key: bool = True) -> bytes:
        sealed = self._cipher.encrypt(message, self._sender.public)
        return signed.sign(self._sender, "sync", signed.pack((self._id, self._boxes if with_key else [], sealed)))


def sending_key(sender: DeviceKey, recipients: Mapping[str, bytes]) -> SendingKey:
    return _sending_key(sender, frozenset(recipients.values()))


_sending_key = lru_cache(maxsize=16)(SendingKey)


class Opener:
    """Opens what one device has sealed."""

    def __init__(self, key: DeviceKey, sender: str, kept: bytes = b"") -> None:
        self._key, self._sender = key, sender
        self.kept = kept
        """The last key that it learned, from which another can carry on. It is a secret."""
        self._ciphers = {kept[:_ID_BYTES]: nacl.secret.Aead(kept[_ID_BYTES:])} if kept else {}

    def open(self, frame: bytes) -> bytes:
        verified = signed.verify(frame, "sync")
        if verified.signer != self._sender:
            raise signed.refused("another device signed it")
        key_id, boxes, sealed = signed.unpack(verified.payload, _Envelope)
        try:
            return (self._ciphers.get(key_id) or self._learn(key_id, boxes)).decrypt(sealed, verified.public_key)
        except (nacl.exceptions.CryptoError, ValueError):  # PyNaCl raises the latter for less than a tag.
            raise signed.refused("it does not decrypt") from None

    def _learn(self, key_id: bytes, boxes: list[bytes]) -> nacl.secret.Aead:
        if not (secret := next(filter(None, (unseal(self._key, box) for box in boxes)), None)):
            raise signed.refused("it is not sealed for this device")
        self._ciphers[key_id], self.kept = nacl.secret.Aead(secret), key_id + secret
        if len(self._ciphers) > _KEYS_KEPT:
            del self._ciphers[next(iter(self._ciphers))]
        return self._ciphers[key_id]


def seal_to(public_key: bytes, secret: bytes) -> bytes:
    return nacl.public.SealedBox(recipient(public_key)).encrypt(secret)


def recipient(public_key: bytes) -> nacl.public.PublicKey:
    """Not every key can be sealed to, even of those whose signatures verify."""
    try:
        return nacl.signing.VerifyKey(public_key).to_curve25519_public_key()
    except nacl.exceptions.CryptoError:
        raise signed.refused("its key is not one that a device would make") from None


def unseal(key: DeviceKey, box: bytes) -> bytes | None:
    """None if the box is for another key."""
    try:
        return nacl.public.SealedBox(key.signing.to_curve25519_private_key()).decrypt(box)
    except nacl.exceptions.CryptoError:
        return None
