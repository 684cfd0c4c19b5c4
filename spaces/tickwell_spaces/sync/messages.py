"""What devices say to each other inside an envelope. Each is a msgpack array, after a byte that gives its kind.

A link's two ends agree on a protocol. The first has no Overtaking, and none of the fields that have a default here.
"""

from typing import NamedTuple, TypeAlias

from tickwell_spaces.sync import envelope
from tickwell_spaces.sync.delta import START, Delta, Mark, Number, Vector
from tickwell_spaces.sync.presence import Age, Cause, Fault
from tickwell_spaces.sync.transport import PROTOCOL


class SyncRequest(NamedTuple):
    """Send me your rows from here on."""

    session: bytes
    number: Number
    mark: Mark
    vector: Vector
    writer_id: Number
    urgent_mark: Mark = START
    fault: Cause = ""


class Beat(NamedTuple):
    """I am here. It names the session of the Ask that it answers, so an old one proves nothing."""

    session: bytes
    number: Number
    sent: Mark
    drained: bool
    """Everything that I had when you asked has been sent."""
    received: Mark
    heard: dict[str, Age]
    """Seconds since I knew each other device to be able to fire."""
    wall: float
    """What my clock reads. It is only reported: nothing is decided by it."""
    urgent_sent: Mark = START
    informed: bool = False
    """The urgent datasets that I had when you asked have been sent."""
    urgent_received: Mark = START
    is_current: bool = False
    """I have sent you all that my other peers have sent me, and no backlog of theirs is arriving."""
    fault: Cause = ""
    """Why I cannot fire."""
    faults: dict[str, Fault] = {}
    """The same, for each other device that I hear from."""


class Overtaking(NamedTuple):
    """A page of urgent datasets that goes ahead of a backlog, or a page of that backlog without them."""

    delta: Delta
    is_urgent: bool
    other: Mark
    """Your other mark. It covers what this page leaves out."""
    is_passed_on: bool = False
    """Its records may have overtaken others on their way to me, which have yet to come."""


class RemovalProof(NamedTuple):
    """You have been removed, as these statements prove."""

    statements: list[bytes]


class Welcome(NamedTuple):
    """You have joined. The first page of records holds the first space, so the home is usable from here on."""

    founder: str
    statements: list[bytes]
    first_page: Delta
    records: Number


class HandshakeResult(NamedTuple):
    """The answer to a knock: no code means yes."""

    code: str = ""
    message: str = ""


Message: TypeAlias = SyncRequest | Delta | Beat | RemovalProof | Welcome | HandshakeResult | Overtaking
_KINDS: list[type[Message]] = [SyncRequest, Delta, Beat, RemovalProof, Welcome, HandshakeResult, Overtaking]


def encode(message: Message, protocol: int = PROTOCOL) -> bytes:
    is_cut = protocol < 2 and isinstance(message, SyncRequest | Beat)
    fields = message[: -len(message._field_defaults)] if is_cut else message
    return bytes([_KINDS.index(type(message))]) + envelope.pack(fields)


def decode(data: bytes) -> Message:
    if not data or data[0] >= len(_KINDS):
        raise envelope.refused("its kind is unknown")
    return envelope.unpack(data[1:], _KINDS[data[0]])
