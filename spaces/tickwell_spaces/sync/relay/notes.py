"""What devices say through a relay. Each note is signed, and only what is in a `sealed` field is kept from a removed
device. `admissions` lead from the founder to the signer, for a reader that has not heard of it yet.
"""

from typing import NamedTuple, TypeAlias

from tickwell_spaces.keys import DeviceKey, peer_id
from tickwell_spaces.sync import signed
from tickwell_spaces.sync.delta import Number, Vector
from tickwell_spaces.sync.presence import Age, Cause


class Batch(NamedTuple):
    """A page of records, for everybody."""

    admissions: list[bytes]
    era: bytes
    """Names the last Ask that I had read when I began this chain."""
    vector: Vector | None
    """The delta's. It is outside the seal, so that a newcomer too can tell what the stream holds."""
    sealed: bytes


class Ask(NamedTuple):
    """I have lost the thread, and this is what I hold."""

    admissions: list[bytes]
    vector: Vector


class Notice(NamedTuple):
    """A Parting, for one removed device."""

    admissions: list[bytes]
    sealed: bytes


class Beat(NamedTuple):
    """I am here. It is not stored."""

    number: Number
    challenge: bytes
    answers: list[bytes]
    """The latest challenge of each device that I hear."""
    published: Number | None
    """All that I had when I connected is in the stream by this number."""
    heard: dict[str, Age]
    """Seconds since I heard from each device that is not on the relay."""
    wall: float
    fault: Cause = ""
    """Why I cannot fire. It is sent only when set: a device that does not know it hears no beat, and takes over."""


Note: TypeAlias = Batch | Ask | Notice | Beat
_KINDS: list[type[Note]] = [Batch, Ask, Notice, Beat]


class Said(NamedTuple):
    public_key: bytes
    note: Note

    @property
    def sender(self) -> str:
        return peer_id(self.public_key)


def write(key: DeviceKey, note: Note) -> bytes:
    fields = note[:-1] if isinstance(note, Beat) and not note.fault else note
    return signed.sign(key, "relay", bytes([_KINDS.index(type(note))]) + signed.pack(fields))


def read(frame: bytes) -> Said:
    public_key, payload = signed.verify(frame, "relay")
    if not payload or payload[0] >= len(_KINDS):
        raise signed.refused("its kind is unknown")
    return Said(public_key, signed.unpack(payload[1:], _KINDS[payload[0]]))
