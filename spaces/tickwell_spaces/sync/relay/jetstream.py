"""A relay's `Server`, on NATS.

A reader's place is kept on its device, so a consumer is only a tap: in memory, unacknowledged, and made anew at any
doubt. The client's ordered consumer would hide from the reader that the stream had been replaced.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator

from nats.aio.msg import Msg
from nats.errors import Error
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from tickwell_spaces.sync.relay.connection import Connection
from tickwell_spaces.sync.relay.server import Delivery, Entry, Extent
from tickwell_spaces.sync.transport import LinkDown

_IDLE_S, _SILENCE_S = 3, 7
_DELIVERY_BYTES = 192 << 10  # A delivery is one commit, which a reminder may have to wait for.
_QUEUED_MAX = 128
_SLOW_BYTES_PER_S = 4_000  # A link that carries this much is slow, and not dead.


class JetStream:
    def __init__(self, connection: Connection) -> None:
        self._connection, self.urls = connection, connection.urls
        self.wait_connected, self.wait_disconnected = connection.wait_connected, connection.wait_disconnected

    @property
    def problem(self) -> str | None:
        return self._connection.problem

    @property
    def payload_bytes_max(self) -> int:
        return self._connection.client.max_payload

    def reconnect(self) -> None:
        self._connection.reconnect()

    async def ensure(self, stream: str, kept_s: float) -> Extent:
        jetstream, name = self._connection.jetstream, f"tickwell-{stream}"
        with _explained():
            try:
                info = await jetstream.stream_info(name)
            except NotFoundError:
                subjects, replicas = [f"tickwell.{stream}.*"], self._connection.replicas
                info = await jetstream.add_stream(name=name, subjects=subjects, max_age=kept_s, num_replicas=replicas)
        if info.cluster and not info.cluster.leader:  # Then whichever server answered may be behind.
            raise LinkDown("The relay's servers have no leader.")
        state = info.state
        return Extent(state.first_seq if state.messages else state.last_seq + 1, state.last_seq)

    async def append(self, stream: str, sender: str, data: bytes) -> int:
        connection, is_large = self._connection, len(data) > _SLOW_BYTES_PER_S
        connection.uploading += is_large
        try:
            with _explained():
                patience_s = 3 + len(data) / _SLOW_BYTES_PER_S
                return (await connection.jetstream.publish(f"tickwell.{stream}.{sender}", data, patience_s)).seq
        finally:
            connection.uploading -= is_large

    @contextlib.asynccontextmanager
    async def follow(self, stream: str, seq: int) -> AsyncIterator[AsyncIterator[Delivery]]:
        config = api.ConsumerConfig(
            deliver_subject=(inbox := self._connection.client.new_inbox()),
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=seq,
            ack_policy=api.AckPolicy.NONE,
            flow_control=True,
            idle_heartbeat=_IDLE_S,
            inactive_threshold=_SILENCE_S,
            num_replicas=1,
            mem_storage=True,
        )
        async with self._subscribed(inbox) as queue:
            with _explained():
                info = await self._connection.jetstream.add_consumer(f"tickwell-{stream}", config)
            is_empty = not (info.num_pending or (info.delivered and info.delivered.consumer_seq))
            yield self._deliveries(queue, is_empty)

    async def announce(self, subject: str, data: bytes) -> None:
        with _explained():
            await self._connection.client.publish(f"tickwell.{subject}", data)

    @contextlib.asynccontextmanager
    async def listen(self, subject: str) -> AsyncIterator[AsyncIterator[bytes]]:
        async def heard() -> AsyncIterator[bytes]:
            while True:
                yield (await queue.get()).data

        async with self._subscribed(f"tickwell.{subject}") as queue:
            yield heard()

    async def _deliveries(self, queue: asyncio.Queue[Msg], is_empty: bool) -> AsyncIterator[Delivery]:
        if is_empty:
            yield Delivery([], 0)
        count, pending, size, entries = 0, 0, 0, list[Entry]()
        while True:
            with _explained():
                message = await self._next(queue)
                if message.data:
                    count, pending, size = count + 1, message.metadata.num_pending, size + len(message.data)
                    entries.append(Entry(message.metadata.sequence.stream, message.data))
                    delivered = message.metadata.sequence.consumer
                elif message.reply.startswith("$JS.ACK."):  # Somebody stored an empty message.
                    delivered = count = count + 1
                else:
                    headers = message.headers or {}
                    delivered = int(headers.get(api.Header.LAST_CONSUMER, count))
                    if resume := message.reply or headers.get(api.Header.CONSUMER_STALLED):
                        await self._connection.client.publish(resume)
                    else:
                        pending = 0
            if delivered != count:
                raise LinkDown("The relay dropped a message.")
            if queue.empty() or size > _DELIVERY_BYTES:
                yield Delivery(entries, pending)
                size, entries = 0, []

    async def _next(self, queue: asyncio.Queue[Msg]) -> Msg:
        """The server sends a heartbeat where it has nothing else, but on a slow link that waits behind a batch."""
        while True:
            before = self._connection.received_bytes
            try:
                async with asyncio.timeout(_SILENCE_S):
                    return await queue.get()
            except TimeoutError:
                if self._connection.received_bytes - before < _SLOW_BYTES_PER_S * _SILENCE_S:
                    raise

    @contextlib.asynccontextmanager
    async def _subscribed(self, subject: str) -> AsyncIterator[asyncio.Queue[Msg]]:
        queue = asyncio.Queue[Msg](_QUEUED_MAX)
        with _explained():
            subscription = await self._connection.client.subscribe(subject, cb=queue.put)
        try:
            yield queue
        finally:
            with contextlib.suppress(Error):
                await subscription.unsubscribe()


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        cause = f"refuses with JetStream error {int(error.err_code)}" if error.err_code else "has no JetStream running"
        raise LinkDown(f"The relay {cause}. See its log.") from None
    except (Error, OSError, ValueError):
        raise LinkDown("The relay's stream does not answer.") from None
