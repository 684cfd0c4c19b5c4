"""Pairs through a relay. The usual hello and answer are wrapped under the invite's secret, and are not stored."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator

from tickwell_spaces.errors import Refusal
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.sync import handshake
from tickwell_spaces.sync.handshake import Invite
from tickwell_spaces.sync.messages import Message
from tickwell_spaces.sync.relay.notes import MissingPiece, Wrapping
from tickwell_spaces.sync.relay.server import Names, Server
from tickwell_spaces.sync.transport import LinkDown

_CONNECT_S = 5
_INVITES_KEPT = 16  # Spent ones too, so that whoever uses one is told.
_REPLY_TO_BYTES = 12
_REPEAT_S = 1


class _JoinerLink:
    """The joining device's end of the handshake.

    It puts the subject for the answer before its hello, and repeats that, since the inviter may be just reconnecting.
    """

    peer = address = None
    protocol, received_bytes = 1, 0

    def __init__(
        self, server: Server, invite: Invite, bytes_max: int, received: AsyncIterator[bytes], reply_to: bytes
    ) -> None:
        self._server, self._pairing_subject, self._received, self._reply_to = (
            server,
            invite.pairing_subject,
            received,
            reply_to,
        )
        self._wrapping = Wrapping(Names(invite.secret), bytes_max)

    async def send(self, frame: bytes) -> None:
        self._repeating = asyncio.create_task(self._repeat(self._reply_to + frame))

    async def receive(self) -> bytes:
        while True:
            with contextlib.suppress(MissingPiece):
                if frame := self._wrapping.unwrap(await anext(self._received)):
                    return frame

    async def close(self) -> None:
        self._repeating.cancel()

    async def _repeat(self, frame: bytes) -> None:
        while True:
            with contextlib.suppress(LinkDown):
                await _announce(self._server, self._wrapping, self._pairing_subject, frame)
            await asyncio.sleep(_REPEAT_S)


class _InviterLink:
    peer = address = None
    protocol, received_bytes = 1, 0

    def __init__(self, server: Server, wrapping: Wrapping, frame: bytes) -> None:
        self._reply_to, self._hello = frame[:_REPLY_TO_BYTES], frame[_REPLY_TO_BYTES:]
        self._server, self._wrapping = server, wrapping

    async def send(self, frame: bytes) -> None:
        await _announce(self._server, self._wrapping, self._reply_to, frame)

    async def receive(self) -> bytes:
        return self._hello

    async def close(self) -> None:
        pass


class PairingListener:
    """Answers each hello that comes through the relay for one of this device's invites."""

    def __init__(self, server: Server, name: str, handshakes: handshake.HandshakeServer, bytes_max: int) -> None:
        self._server, self._name, self._handshakes, self._bytes_max = server, name, handshakes, bytes_max
        self._wrappings: list[Wrapping] = []

    def add_to(self, invite: Invite) -> Invite:
        self._wrappings = [*self._wrappings, Wrapping(Names(invite.secret), self._bytes_max)][-_INVITES_KEPT:]
        return invite._replace(relay=[*self._server.urls], pairing_subject=bytes.fromhex(self._name))

    async def run(self) -> None:
        answered = b""
        async with self._server.listen(self._name) as received:
            async for data in received:
                for wrapping in self._wrappings:
                    with contextlib.suppress(MissingPiece, Refusal):
                        if (frame := wrapping.unwrap(data)) and frame != answered:
                            answered = frame
                            await self._handshakes.answer(_InviterLink(self._server, wrapping, frame), lambda *_: None)


async def send_hello(server: Server, invite: Invite, key: DeviceKey, hello: handshake.Hello, bytes_max: int) -> Message:
    """Sends a hello through the relay, and returns the inviter's answer. Raises Denied if it refuses."""
    try:
        async with asyncio.timeout(_CONNECT_S):
            await server.wait_connected()
    except TimeoutError:
        raise LinkDown(server.problem or "The relay does not answer.") from None
    async with server.listen((reply_to := secrets.token_bytes(_REPLY_TO_BYTES)).hex()) as received:
        return await handshake.send_hello_on(_JoinerLink(server, invite, bytes_max, received, reply_to), key, hello)


async def _announce(server: Server, wrapping: Wrapping, to: bytes, frame: bytes) -> None:
    for piece in wrapping.wrap(frame, server.payload_bytes_max):
        await server.announce(to.hex(), piece)
