"""Pairing through a relay: the usual knock and answer, wrapped under the invite's secret, and not stored."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator

from tickwell_spaces.errors import Refusal
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.sync import handshake
from tickwell_spaces.sync.handshake import Invite
from tickwell_spaces.sync.messages import Message
from tickwell_spaces.sync.relay.notes import Torn, Wrapping
from tickwell_spaces.sync.relay.server import Names, Server
from tickwell_spaces.sync.transport import LinkDown

_CONNECT_S = 5
_INVITES_KEPT = 16  # Spent ones too, so that whoever uses one is told.
_BACK_BYTES = 12
_REPEAT_S = 1


class _Caller:
    """A knock starts with where to answer it. It is repeated, since the inviter may be just reconnecting."""

    peer = address = None
    protocol, received_bytes = 1, 0

    def __init__(
        self, server: Server, invite: Invite, bytes_max: int, heard: AsyncIterator[bytes], back: bytes
    ) -> None:
        self._server, self._door, self._heard, self._back = server, invite.door, heard, back
        self._wrapping = Wrapping(Names(invite.secret), bytes_max)

    async def send(self, frame: bytes) -> None:
        self._knocking = asyncio.create_task(self._repeat(self._back + frame))

    async def receive(self) -> bytes:
        while True:
            with contextlib.suppress(Torn):
                if frame := self._wrapping.unwrap(await anext(self._heard)):
                    return frame

    async def close(self) -> None:
        self._knocking.cancel()

    async def _repeat(self, frame: bytes) -> None:
        while True:
            with contextlib.suppress(LinkDown):
                await _announce(self._server, self._wrapping, self._door, frame)
            await asyncio.sleep(_REPEAT_S)


class _Called:
    peer = address = None
    protocol, received_bytes = 1, 0

    def __init__(self, server: Server, wrapping: Wrapping, frame: bytes) -> None:
        self._back, self._knock = frame[:_BACK_BYTES], frame[_BACK_BYTES:]
        self._server, self._wrapping = server, wrapping

    async def send(self, frame: bytes) -> None:
        await _announce(self._server, self._wrapping, self._back, frame)

    async def receive(self) -> bytes:
        return self._knock

    async def close(self) -> None:
        pass


class Door:
    def __init__(self, server: Server, name: str, reception: handshake.Reception, bytes_max: int) -> None:
        self._server, self._name, self._reception, self._bytes_max = server, name, reception, bytes_max
        self._wrappings: list[Wrapping] = []

    def add_to(self, invite: Invite) -> Invite:
        self._wrappings = [*self._wrappings, Wrapping(Names(invite.secret), self._bytes_max)][-_INVITES_KEPT:]
        return invite._replace(relay=[*self._server.urls], door=bytes.fromhex(self._name))

    async def run(self) -> None:
        answered = b""
        async with self._server.listen(self._name) as heard:
            async for data in heard:
                for wrapping in self._wrappings:
                    with contextlib.suppress(Torn, Refusal):
                        if (frame := wrapping.unwrap(data)) and frame != answered:
                            answered = frame
                            await self._reception.answer(_Called(self._server, wrapping, frame), lambda *_: None)


async def knock(server: Server, invite: Invite, key: DeviceKey, said: handshake.Knock, bytes_max: int) -> Message:
    """As `knocking.knock`."""
    try:
        async with asyncio.timeout(_CONNECT_S):
            await server.wait_connected()
    except TimeoutError:
        raise LinkDown(server.problem or "The relay does not answer.") from None
    async with server.listen((back := secrets.token_bytes(_BACK_BYTES)).hex()) as heard:
        return await handshake.knock_on(_Caller(server, invite, bytes_max, heard, back), key, said)


async def _announce(server: Server, wrapping: Wrapping, to: bytes, frame: bytes) -> None:
    for piece in wrapping.wrap(frame, server.payload_bytes_max):
        await server.announce(to.hex(), piece)
