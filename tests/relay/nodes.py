"""Devices that are only a store and a mesh, each with a cable to a real relay. None can be dialled unless told so."""

import contextlib

from tests.spaces.opening import BOUNDS
from tests.spaces.sync.nodes import Household, Node, contents
from tests.support.waiting import NotYet
from tickwell_spaces import ids
from tickwell_spaces.sync import handshake
from tickwell_spaces.sync.relay import notes, pairing
from tickwell_spaces.sync.relay.connection import Connection
from tickwell_spaces.sync.relay.jetstream import JetStream
from tickwell_spaces.sync.relay.notes import Wrapping
from tickwell_spaces.sync.relay.server import Names, RelaySettings, Route


class RelayedNode(Node):
    def __init__(self, name, folder, house):
        super().__init__(name, folder, house.clock)
        self.cable, self.names, self.dialable, self.relayed = house.cluster.cable(), house.names, False, True
        self.connection = None

    async def send_hello(self, invite):
        hello = handshake.Hello(invite.inviter.hex(), b"", [], invite.proof(self.key.public), "new")
        async with contextlib.AsyncExitStack() as stack:
            server = (await self._route(stack)).server
            return await pairing.send_hello(server, invite, self.key, hello, BOUNDS.sync_frame_bytes_max)

    def in_step_with(self, other):
        return self.mesh.has_synced(other.id) or NotYet(f"{self} has not caught up with {other}.")

    async def has_sent_all(self):
        status = await self.mesh.relay.status()
        return (status.connected and self.mesh.relay.flushed and not status.unsent) or NotYet(f"{self} has {status}.")

    async def _route(self, stack):
        if self.relayed:
            opening = Connection.open(RelaySettings.read(self.cable.urls), self.names)
            self.connection = await stack.enter_async_context(opening)
            return Route(JetStream(self.connection), self.names)
        return None


class RelayedHousehold(Household):
    def __init__(self, folder, cluster):
        super().__init__(folder)
        self.cluster, self.names = cluster, Names(ids.fresh().encode())
        self.stream = "tickwell-" + self.names.name("stream")

    def node(self, name):
        self.nodes.append(RelayedNode(name, self._folder, self))
        return self.nodes[-1]

    async def add(self, name, inviter, dialable=False):
        return await super().add(name, inviter, dialable)

    async def converge(self, *nodes):
        async def alike():
            first, *others = [await contents(node.store) for node in nodes]
            return all(other == first for other in others)

        await self.eventually(alike)

    @contextlib.asynccontextmanager
    async def operator(self):
        """Connects straight to the server, past every device's cable."""
        async with Connection.open(RelaySettings.read(self.cluster.urls), self.names) as connection:
            await connection.wait_connected()
            yield connection

    async def stored(self):
        """Returns the notes in the stream, as anyone who has ever been in the account can read them."""
        wrapping = Wrapping(self.names, BOUNDS.sync_frame_bytes_max)
        async with self.operator() as operator:
            state = (await operator.jetstream.stream_info(self.stream)).state
            numbers = range(state.first_seq, state.last_seq + 1) if state.messages else ()
            entries = [await operator.jetstream.get_msg(self.stream, seq) for seq in numbers]
        return [notes.read(frame) for entry in entries if (frame := wrapping.unwrap(entry.data))]
