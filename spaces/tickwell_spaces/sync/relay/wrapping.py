"""The outer layer of all that a relay carries: pieces that fit its payload limit, under a key that the names give.

The layer hides who signed a note. It is no protection from a removed device, which knows the names.
"""

import secrets
from typing import NamedTuple

import nacl.exceptions
import nacl.secret

from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync import signed
from tickwell_spaces.sync.relay.names import Names

_OVERHEAD_BYTES = 96
_UNFINISHED_MAX = 16


class _Piece(NamedTuple):
    whole: bytes
    number: int
    is_last: bool
    data: bytes


class Torn(Exception):
    """A piece came without those before it."""


class Wrapping:
    def __init__(self, names: Names, bytes_max: int) -> None:
        self._cipher, self._bytes_max = nacl.secret.Aead(names.key("wrapping")), bytes_max
        self._unfinished: dict[bytes, list[bytes]] = {}

    def wrap(self, frame: bytes, payload_bytes_max: int) -> list[bytes]:
        size = max(payload_bytes_max - _OVERHEAD_BYTES, _OVERHEAD_BYTES)
        whole = secrets.token_bytes(8) if len(frame) > size else b""
        pieces = (
            _Piece(whole, number, start + size >= len(frame), frame[start : start + size])
            for number, start in enumerate(range(0, len(frame), size))
        )
        return [bytes(self._cipher.encrypt(signed.pack(piece))) for piece in pieces]

    def unwrap(self, data: bytes) -> bytes | None:
        """The frame that this piece completes. What was not wrapped with this key completes none."""
        try:
            piece = signed.unpack(self._cipher.decrypt(data), _Piece)
        except (nacl.exceptions.CryptoError, ValueError, BadInput):
            return None
        parts = [*self._unfinished.pop(piece.whole, ()), piece.data]
        if piece.number != len(parts) - 1 or sum(map(len, parts)) > self._bytes_max:
            raise Torn
        if piece.is_last:
            return b"".join(parts)
        self._unfinished[piece.whole] = parts
        if len(self._unfinished) > _UNFINISHED_MAX:
            del self._unfinished[next(iter(self._unfinished))]
        return None
