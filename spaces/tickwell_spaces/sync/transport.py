"""All that sync needs of a network. A transport carries opaque frames, and may lose, repeat or reorder them."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from tickwell_spaces.errors import Unavailable

PROTOCOL = 2
"""The newest that this version speaks. `messages` says what each has."""


class LinkDown(Unavailable):
    def __init__(self, message: str = "The connection closed.") -> None:
        super().__init__("sync.unreachable", message)


class Link(Protocol):
    """`send` and `receive` raise LinkDown."""

    @property
    def peer(self) -> str | None:
        """Who is at the other end. None for a caller that has come as a stranger, to knock."""

    @property
    def address(self) -> str | None:
        """Where it was dialled, if this device dialled it."""

    @property
    def protocol(self) -> int:
        """The newest that both ends speak."""

    @property
    def received_bytes(self) -> int:
        """A count that grows as a frame arrives, before it is whole."""

    async def send(self, frame: bytes) -> None: ...

    async def receive(self) -> bytes: ...

    async def close(self) -> None: ...


class Transport(Protocol):
    @property
    def credential(self) -> bytes:
        """What a listener must be given, by a knock, before it will know this device."""

    @property
    def port(self) -> int | None:
        """The one that it listens on now, whatever it advertises."""

    def trust(self, peer: str, credential: bytes) -> None: ...

    async def listen(self, accept: Callable[[Link], Awaitable[None]], before: Sequence[str]) -> list[str]:
        """Listen, if not yet listening, and give the addresses to tell others. `before` has the ones last told."""

    async def dial(self, peer: str, addresses: Sequence[str], as_stranger: bool) -> Link: ...

    async def close(self) -> None: ...
