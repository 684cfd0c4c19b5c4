"""Signs, seals and opens the frames that devices exchange.

A signed frame is a format version, the signer's public key, an Ed25519 signature, and the payload. A sealed message is
encrypted for the devices of a roster, with XChaCha20-Poly1305 under a sending key, and then signed.

A sending key belongs to one process and one set of recipients, each of which gets it in a sealed box. So any change of
the roster rotates it, no removed device ever held a key that is still in use, and no key needs agreeing on.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Annotated, Any, NamedTuple, TypeVar, cast

import msgpack
import nacl.exceptions
import nacl.public
import nacl.secret
import nacl.signing
import nacl.utils
from pydantic import ConfigDict, Field, TypeAdapter

from tickwell_spaces.errors import BadInput
from tickwell_spaces.keys import DeviceKey, peer_id

_KEYS_KEPT = 4
_ID_BYTES = 8

T = TypeVar("T")

VERSION = 1
_KEY_END, _SIGNATURE_END = 33, 97


class Verified(NamedTuple):
    public_key: bytes
    payload: bytes

    @property
    def signer(self) -> str:
        return peer_id(self.public_key)


def sign(key: DeviceKey, purpose: str, payload: bytes) -> bytes:
    """Returns a signed frame, which verifies only for this purpose."""
    signature = key.signing.sign(_prefix(purpose) + payload).signature
    return bytes([VERSION]) + key.public + signature + payload


def verify(frame: bytes, purpose: str) -> Verified:
    if frame and frame[0] > VERSION:
        raise BadInput("sync.newer_version", "The other device runs a newer tickwell. Upgrade this one.")
    public_key, signature, payload = frame[1:_KEY_END], frame[_KEY_END:_SIGNATURE_END], frame[_SIGNATURE_END:]
    try:
        nacl.signing.VerifyKey(public_key).verify(_prefix(purpose, frame[:1]) + payload, signature)
    except nacl.exceptions.CryptoError:
        raise refused("its signature is wrong") from None
    return Verified(public_key, payload)


def pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(value)
    return packed


def unpack(payload: bytes, kind: type[T]) -> T:
    """Reads msgpack from another device as this type, or raises BadInput."""
    try:
        value: T = _adapter(cast(Any, kind)).validate_python(msgpack.unpackb(payload, strict_map_key=False))
    except (ValueError, TypeError):
        raise refused("it is malformed") from None
    return value


def refused(cause: str) -> BadInput:
    return BadInput("sync.refused", f"A message was refused, because {cause}.")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))


def _prefix(purpose: str, version: bytes = bytes([VERSION])) -> bytes:
    return b"tickwell " + purpose.encode() + b"\0" + version


class _Envelope(NamedTuple):
    key_id: Annotated[bytes, Field(min_length=_ID_BYTES, max_length=_ID_BYTES)]
    boxes: list[bytes]
    """The key, sealed to each recipient. The boxes are left out where the receiver is known to have it."""
    sealed: bytes


class SendingKey:
    def __init__(self, sender: DeviceKey, recipients: frozenset[bytes], for_sender: bool = False) -> None:
        secret = nacl.utils.random(nacl.secret.Aead.KEY_SIZE)
        self._sender, self._cipher, self._id = sender, nacl.secret.Aead(secret), nacl.utils.random(_ID_BYTES)
        self.exported = self._id + secret
        """The key's id and secret, in the form of `Opener.exported`."""
        recipients = recipients if for_sender else recipients - {sender.public}
        # Without names, so that a carrier does not learn the recipients.
        self._boxes = sorted(seal_to(public_key, secret) for public_key in recipients)

    def seal(self, message: bytes, with_key: bool = True) -> bytes:
        sealed = self._cipher.encrypt(message, self._sender.public)
        return sign(self._sender, "sync", pack((self._id, self._boxes if with_key else [], sealed)))


def sending_key(sender: DeviceKey, recipients: Mapping[str, bytes]) -> SendingKey:
    return _sending_key(sender, frozenset(recipients.values()))


_sending_key = lru_cache(maxsize=16)(SendingKey)


class Opener:
    """Opens what one device has sealed."""

    def __init__(self, key: DeviceKey, sender: str, exported: bytes = b"") -> None:
        self._key, self._sender = key, sender
        self.exported = exported
        """The id and secret of the last key that it learned, from which another Opener can carry on."""
        self._ciphers = {exported[:_ID_BYTES]: nacl.secret.Aead(exported[_ID_BYTES:])} if exported else {}

    def open(self, frame: bytes) -> bytes:
        verified = verify(frame, "sync")
        if verified.signer != self._sender:
            raise refused("another device signed it")
        key_id, boxes, sealed = unpack(verified.payload, _Envelope)
        try:
            return (self._ciphers.get(key_id) or self._learn(key_id, boxes)).decrypt(sealed, verified.public_key)
        except (nacl.exceptions.CryptoError, ValueError):  # PyNaCl raises the latter for less than a tag.
            raise refused("it does not decrypt") from None

    def _learn(self, key_id: bytes, boxes: list[bytes]) -> nacl.secret.Aead:
        if not (secret := next(filter(None, (unseal(self._key, box) for box in boxes)), None)):
            raise refused("it is not sealed for this device")
        self._ciphers[key_id], self.exported = nacl.secret.Aead(secret), key_id + secret
        if len(self._ciphers) > _KEYS_KEPT:
            del self._ciphers[next(iter(self._ciphers))]
        return self._ciphers[key_id]


def seal_to(public_key: bytes, secret: bytes) -> bytes:
    return nacl.public.SealedBox(recipient(public_key)).encrypt(secret)


def recipient(public_key: bytes) -> nacl.public.PublicKey:
    """Converts a signing key to one that can be sealed to. Some cannot be, though their signatures verify."""
    try:
        return nacl.signing.VerifyKey(public_key).to_curve25519_public_key()
    except nacl.exceptions.CryptoError:
        raise refused("its key is not one that a device would make") from None


def unseal(key: DeviceKey, box: bytes) -> bytes | None:
    """Returns the secret in a box, or None if the box is for another key."""
    try:
        return nacl.public.SealedBox(key.signing.to_curve25519_private_key()).decrypt(box)
    except nacl.exceptions.CryptoError:
        return None
