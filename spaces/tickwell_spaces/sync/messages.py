"""Defines the messages inside an envelope. Each is a msgpack array, after a byte that gives its kind.

A link's two ends agree on a protocol. The first has no Overtaking, and none of the fields that have a default here.
"""

from typing import NamedTuple, TypeAlias

from tickwell_spaces.sync import envelope
from tickwell_spaces.sync.delta import START, Delta, Mark, Number, Vector
from tickwell_spaces.sync.presence import Age, Cause, Fault
from tickwell_spaces.sync.transport import PROTOCOL


class SyncRequest(NamedTuple):
    """Asks the receiver to send its rows from these marks on."""

    session: bytes
    number: Number
    mark: Mark
    vector: Vector
    writer_id: Number
    urgent_mark: Mark = START
    fault: Cause = ""


class Beat(NamedTuple):
    """A heartbeat. It names the session of the SyncRequest that it answers, so an old one proves nothing."""

    session: bytes
    number: Number
    sent: Mark
    drained: bool
    """Whether the sender has sent everything that it had at the request."""
    received: Mark
    heard: dict[str, Age]
    """The seconds since the sender knew each other device to be able to fire."""
    wall: float
    """The time on the sender's clock. It is only reported: nothing is decided by it."""
    urgent_sent: Mark = START
    informed: bool = False
    """Whether the sender has sent the urgent datasets that it had at the request."""
    urgent_received: Mark = START
    is_current: bool = False
    """Whether the sender has passed on all that its other peers sent it, and no backlog of theirs is arriving."""
    fault: Cause = ""
    """Why the sender cannot fire."""
    faults: dict[str, Fault] = {}
    """Why each other device that the sender hears from cannot fire."""


class Overtaking(NamedTuple):
    """A page of urgent datasets that goes ahead of a backlog, or a page of that backlog without them."""

    delta: Delta
    is_urgent: bool
    other: Mark
    """The receiver's other mark. It covers what this page leaves out."""
    is_passed_on: bool = False
    """Whether its records may have overtaken older ones, which have yet to reach the sender."""


class RemovalProof(NamedTuple):
    """Tells a device that it has been removed, with the statements that prove it."""

    statements: list[bytes]


class Welcome(NamedTuple):
    """Tells a device that it has joined. The first page holds the first space, so the home is usable at once."""

    founder: str
    statements: list[bytes]
    first_page: Delta
    records: Number


class HandshakeResult(NamedTuple):
    """Accepts a hello or, if it has a code, refuses it."""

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
