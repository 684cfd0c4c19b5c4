"""The direct transport: WebSockets over mutual TLS, pinned to the devices' keys."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Awaitable, Callable, Iterator, Sequence

from websockets.asyncio.client import ClientConnection, connect
from websockets.asyncio.connection import Connection
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import WebSocketException
from websockets.typing import Subprotocol

from tickwell_spaces.errors import BadInput, Refusal, Unavailable
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.sync import signed, tls
from tickwell_spaces.sync.addresses import Address, own_hosts
from tickwell_spaces.sync.timers import CONNECT_S
from tickwell_spaces.sync.transport import PROTOCOL, Link, LinkDown

DEFAULT = Address("0.0.0.0", 7002)

_SUBPROTOCOL = Subprotocol(f"tickwell.{PROTOCOL}")  # A device that speaks only the first offers and selects none.
_STAGGER_S = 0.25
_STRANGERS_MAX = 16

_quiet = logging.getLogger("tickwell.websockets")
_quiet.disabled = True  # It would log a traceback for each port scan.


class _Counting(Connection):
    """Counts bytes as TLS hands them over, so only the peer's count."""

    received_bytes = 0

    def data_received(self, data: bytes) -> None:
        self.received_bytes += len(data)
        super().data_received(data)


class _Dialled(_Counting, ClientConnection):
    pass


class _Accepted(_Counting, ServerConnection):
    pass


class _Link:
    def __init__(self, connection: Connection, address: str | None) -> None:
        assert isinstance(connection, _Counting)
        certificate = connection.transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
        self.peer: str | None = tls.holder(certificate) if certificate else None
        self.address, self._connection = address, connection
        self.protocol = PROTOCOL if connection.subprotocol else 1

    @property
    def received_bytes(self) -> int:
        return self._connection.received_bytes

    async def send(self, frame: bytes) -> None:
        try:
            await self._connection.send(frame)
        except (WebSocketException, OSError):
            raise LinkDown from None

    async def receive(self) -> bytes:
        try:
            return await self._connection.recv(decode=False)
        except (WebSocketException, OSError):
            raise LinkDown from None

    async def close(self) -> None:
        """What has been sent gets a moment to leave. A peer that is not reading must not hold this up."""
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0.5):
                    await self._connection.close()
        finally:
            self._connection.transport.abort()


class Direct:
    def __init__(
        self, key: DeviceKey, frame_bytes_max: int, listen: Address | None = None, advertise: Sequence[Address] = ()
    ) -> None:
        """Without `listen`, it listens on every interface: on its last port, else the default, else any."""
        self.credential = tls.certificate(key)
        self._listen, self._advertise, self._frame_bytes_max = listen, advertise, frame_bytes_max
        self._as_server = tls.server_context(key)
        self._as_member, self._as_stranger = tls.client_context(key), tls.client_context(None)
        self._server: Server | None = None
        self._trusted: set[str] = set()
        self._strangers: list[Connection] = []

    @property
    def port(self) -> int | None:
        return next(iter(self._server.sockets)).getsockname()[1] if self._server else None

    def trust(self, peer: str, credential: bytes) -> None:
        """A context cannot forget a certificate, so whoever takes a link must check its peer against the roster."""
        if tls.holder(credential) != peer:
            raise signed.refused("its certificate is not its own")
        if peer not in self._trusted:
            self._as_server.load_verify_locations(cadata=credential)
            self._trusted.add(peer)

    async def listen(self, accept: Callable[[Link], Awaitable[None]], before: Sequence[str]) -> list[str]:
        async def handle(connection: Connection) -> None:
            link = _Link(connection, None)
            with self._room_for(connection) if link.peer is None else contextlib.nullcontext():
                await accept(link)

        self._server = self._server or await serve(
            handle,
            sock=self._bind(before),
            ssl=self._as_server,
            create_connection=_Accepted,
            select_subprotocol=lambda _, offered: _SUBPROTOCOL if _SUBPROTOCOL in offered else None,
            server_header=None,
            compression=None,
            open_timeout=CONNECT_S,
            ping_interval=None,
            close_timeout=1,
            max_size=self._frame_bytes_max,
            max_queue=2,
            logger=_quiet,
        )
        bound = Address((self._listen or DEFAULT).host, next(iter(self._server.sockets)).getsockname()[1])
        own = [Address(host, bound.port) for host in own_hosts()] if bound.is_wildcard else [bound]
        return [str(address) for address in self._advertise or own]

    async def dial(self, peer: str, addresses: Sequence[str], as_stranger: bool) -> Link:
        """Try the addresses a moment apart, and keep the first that is this peer."""
        attempts = [
            asyncio.create_task(self._attempt(peer, address, as_stranger, after_s=_STAGGER_S * index))
            for index, address in enumerate(addresses)
        ]
        kept = None
        try:
            for attempt in asyncio.as_completed(attempts):
                if kept := await attempt:
                    return kept
            raise LinkDown(f"The other device does not answer at {', '.join(addresses)}.")
        finally:
            for task in attempts:
                task.cancel()
            for link in await asyncio.gather(*attempts, return_exceptions=True):
                if isinstance(link, _Link) and link is not kept:
                    await link.close()

    async def close(self) -> None:
        if server := self._server:
            self._server = None
            server.close()
            with contextlib.suppress(TimeoutError):  # A caller that is stuck in its handshake times out by itself.
                async with asyncio.timeout(0.5):  # Python 3.11's wait_for can swallow a cancellation.
                    await server.wait_closed()

    @contextlib.contextmanager
    def _room_for(self, stranger: Connection) -> Iterator[None]:
        """The oldest makes way. Every session starts with a knock, so idle callers must not keep the places."""
        self._strangers.append(stranger)
        if len(self._strangers) > _STRANGERS_MAX:
            self._strangers.pop(0).transport.abort()
        try:
            yield
        finally:
            self._strangers = [other for other in self._strangers if other is not stranger]

    async def _attempt(self, peer: str, address: str, as_stranger: bool, after_s: float) -> _Link | None:
        await asyncio.sleep(after_s)
        try:
            where = Address.read(address)
            connection = await connect(
                f"wss://{where}/",
                host=where.host,  # With these given, whoever answers cannot redirect the call elsewhere.
                port=where.port,
                ssl=self._as_stranger if as_stranger else self._as_member,
                create_connection=_Dialled,
                subprotocols=[_SUBPROTOCOL],
                proxy=None,
                user_agent_header=None,
                compression=None,
                open_timeout=CONNECT_S,
                ping_interval=None,
                max_size=self._frame_bytes_max,
                max_queue=2,
                logger=_quiet,
            )
        except (WebSocketException, OSError, ValueError, BadInput):
            return None
        if (link := _Link(connection, address)).peer == peer:
            return link
        await link.close()
        return None

    def _bind(self, before: Sequence[str]) -> socket.socket:
        last = () if self._advertise else before[:1]  # An advertised port may be the outside of a forwarded one.
        ports = [*(Address.read(address).port for address in last), DEFAULT.port, 0]
        failure: Refusal = LinkDown()
        for address in [self._listen] if self._listen else [Address(DEFAULT.host, port) for port in ports]:
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            try:
                return socket.create_server(address, family=family, dualstack_ipv6=address.host == "::")
            except OSError as error:
                cause = (error.strerror or "").partition(" (")[0].lower()
                message = f"Cannot listen for sync on {address}: {cause}. Choose another with --sync-listen."
                failure = Unavailable("port.unavailable", message)
        raise failure
