"""All that sync needs of a relay: a stream that keeps an order, and messages that are not kept.

It is trusted for nothing. The stream may lose its start, its end or all of itself at any time.
"""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol


class Entry(NamedTuple):
    seq: int
    data: bytes


class Extent(NamedTuple):
    first: int
    """One more than `last` if the stream is empty."""
    last: int


class Delivery(NamedTuple):
    entries: list[Entry]
    pending: int
    """How many more the stream holds."""


class Server(Protocol):
    """Whatever needs the connection raises LinkDown."""

    @property
    def urls(self) -> tuple[str, ...]: ...

    @property
    def problem(self) -> str | None:
        """Why it is not connected, once an attempt has failed."""

    @property
    def payload_bytes_max(self) -> int: ...

    async def wait_connected(self) -> None: ...

    async def wait_disconnected(self) -> None: ...

    def reconnect(self) -> None:
        """Now, without waiting to find the connection dead."""

    async def ensure(self, stream: str, kept_s: float) -> Extent:
        """Make the stream, if it is not there."""

    async def append(self, stream: str, sender: str, data: bytes) -> int:
        """Its number. After a failure, it may or may not be in the stream."""

    def follow(self, stream: str, seq: int) -> AbstractAsyncContextManager[AsyncIterator[Delivery]]:
        """In order, from this number on, for ever. If there is nothing to read, the first delivery says so."""

    async def announce(self, subject: str, data: bytes) -> None:
        """To the others that are listening now."""

    def listen(self, subject: str) -> AbstractAsyncContextManager[AsyncIterator[bytes]]: ...
