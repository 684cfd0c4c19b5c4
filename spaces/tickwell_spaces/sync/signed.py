"""Signed frames: a format version, the signer's public key, an Ed25519 signature, and the payload."""

from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

import msgpack
import nacl.exceptions
import nacl.signing
from pydantic import ConfigDict, TypeAdapter

from tickwell_spaces.errors import BadInput
from tickwell_spaces.keys import DeviceKey, peer_id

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
    """A frame verifies only for the purpose that it was signed for."""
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
    """Read msgpack from another device as this type."""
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
