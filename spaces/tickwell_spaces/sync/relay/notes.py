"""Defines the notes that devices send through a relay, and the wrapping around them.

Each note is signed. Its `admissions` lead from the founder to the signer, for a reader that has not heard of it yet.

All that a relay carries is wrapped: cut into pieces that fit its payload limit, and encrypted under a key from the
account's `Names`. That hides who signed a note. It is no protection from a removed device, which knows the names: only
what is in a `sealed` field is kept from one.
"""

import secrets
from typing import NamedTuple, TypeAlias

import nacl.exceptions
import nacl.secret

from tickwell_spaces.errors import BadInput
from tickwell_spaces.keys import DeviceKey, peer_id
from tickwell_spaces.sync import envelope
from tickwell_spaces.sync.delta import Number, Vector
from tickwell_spaces.sync.presence import Age, Cause
from tickwell_spaces.sync.relay.server import Names

_OVERHEAD_BYTES = 96
_UNFINISHED_MAX = 16


class Batch(NamedTuple):
    """A page of records, for everybody."""

    admissions: list[bytes]
    epoch: bytes
    """Identifies the last ResyncRequest that the sender had read when it began this chain."""
    vector: Vector | None
    """The delta's vector. It is outside the seal, so that a newcomer too can tell what the stream holds."""
    sealed: bytes


class ResyncRequest(NamedTuple):
    """Says that the sender cannot follow the stream, and gives the vector that it holds."""

    admissions: list[bytes]
    vector: Vector


class SealedRemovalProof(NamedTuple):
    """A RemovalProof, sealed for one removed device."""

    admissions: list[bytes]
    sealed: bytes


class Beat(NamedTuple):
    """A heartbeat. The relay does not store it."""

    number: Number
    challenge: bytes
    answers: list[bytes]
    """The latest challenge of each device that the sender hears."""
    published: Number | None
    """The entry by which the stream has all that the sender had when it connected."""
    heard: dict[str, Age]
    """The seconds since the sender heard from each device that is not on the relay."""
    wall: float
    fault: Cause = ""
    """Why the sender cannot fire.

    It is sent only when set: a device that does not know this field then hears no beat, and takes over.
    """


Note: TypeAlias = Batch | ResyncRequest | SealedRemovalProof | Beat
_KINDS: list[type[Note]] = [Batch, ResyncRequest, SealedRemovalProof, Beat]


class SignedNote(NamedTuple):
    public_key: bytes
    note: Note

    @property
    def sender(self) -> str:
        return peer_id(self.public_key)


def write(key: DeviceKey, note: Note) -> bytes:
    fields = note[:-1] if isinstance(note, Beat) and not note.fault else note
    return envelope.sign(key, "relay", bytes([_KINDS.index(type(note))]) + envelope.pack(fields))


def read(frame: bytes) -> SignedNote:
    public_key, payload = envelope.verify(frame, "relay")
    if not payload or payload[0] >= len(_KINDS):
        raise envelope.refused("its kind is unknown")
    return SignedNote(public_key, envelope.unpack(payload[1:], _KINDS[payload[0]]))


class _Piece(NamedTuple):
    frame_id: bytes
    number: int
    is_last: bool
    data: bytes


class MissingPiece(Exception):
    """A piece came without those before it."""


class Wrapping:
    def __init__(self, names: Names, bytes_max: int) -> None:
        self._cipher, self._bytes_max = nacl.secret.Aead(names.key("wrapping")), bytes_max
        self._unfinished: dict[bytes, list[bytes]] = {}

    def wrap(self, frame: bytes, payload_bytes_max: int) -> list[bytes]:
        size = max(payload_bytes_max - _OVERHEAD_BYTES, _OVERHEAD_BYTES)
        frame_id = secrets.token_bytes(8) if len(frame) > size else b""
        pieces = (
            _Piece(frame_id, number, start + size >= len(frame), frame[start : start + size])
            for number, start in enumerate(range(0, len(frame), size))
        )
        return [bytes(self._cipher.encrypt(envelope.pack(piece))) for piece in pieces]

    def unwrap(self, data: bytes) -> bytes | None:
        """Returns the frame that this piece completes, if any. Data that was not wrapped with this key is ignored."""
        try:
            piece = envelope.unpack(self._cipher.decrypt(data), _Piece)
        except (nacl.exceptions.CryptoError, ValueError, BadInput):
            return None
        parts = [*self._unfinished.pop(piece.frame_id, ()), piece.data]
        if piece.number != len(parts) - 1 or sum(map(len, parts)) > self._bytes_max:
            raise MissingPiece
        if piece.is_last:
            return b"".join(parts)
        self._unfinished[piece.frame_id] = parts
        if len(self._unfinished) > _UNFINISHED_MAX:
            del self._unfinished[next(iter(self._unfinished))]
        return None
