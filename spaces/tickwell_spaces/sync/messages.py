"""What devices say to each other inside an envelope. Each is a msgpack array, after a byte that gives its kind."""

from typing import Annotated, NamedTuple, TypeAlias

from pydantic import Field

from tickwell_spaces.sync import signed
from tickwell_spaces.sync.delta import Delta, Mark, Number, Vector


class Ask(NamedTuple):
    """Send me your rows from here on."""

    session: bytes
    number: Number
    mark: Mark
    vector: Vector
    writer: Number


class Beat(NamedTuple):
    """I am here. It names the session of the Ask that it answers, so an old one proves nothing."""

    session: bytes
    number: Number
    sent: Mark
    drained: bool
    """Everything that I had when you asked has been sent."""
    received: Mark
    heard: dict[str, Annotated[float, Field(ge=0)]]
    """Seconds since I heard from each other device."""
    wall: float
    """What my clock reads. It is only reported: nothing is decided by it."""


class Parting(NamedTuple):
    """You have been removed, as these statements prove."""

    statements: list[bytes]


class Welcome(NamedTuple):
    """You have joined. The first page of records holds the first space, so the home is usable from here on."""

    founder: str
    statements: list[bytes]
    first_page: Delta
    records: Number


class Verdict(NamedTuple):
    """The answer to a knock: no code means yes."""

    code: str = ""
    message: str = ""


Message: TypeAlias = Ask | Delta | Beat | Parting | Welcome | Verdict
_KINDS: list[type[Message]] = [Ask, Delta, Beat, Parting, Welcome, Verdict]


def encode(message: Message) -> bytes:
    return bytes([_KINDS.index(type(message))]) + signed.pack(message)


def decode(data: bytes) -> Message:
    if not data or data[0] >= len(_KINDS):
        raise signed.refused("its kind is unknown")
    return signed.unpack(data[1:], _KINDS[data[0]])
