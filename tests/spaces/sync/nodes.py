"""Devices that are only a store and a mesh, in this process. Each is dialled through a proxy of its own."""

import asyncio
import contextlib

from tests.spaces.opening import BOUNDS, NOTES, fill, open_store
from tests.spaces.sync.proxy import Proxy
from tests.support.clock import FakeClock
from tests.support.waiting import NotYet
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.sync import handshake, peers, roster
from tickwell_spaces.sync.direct import Direct
from tickwell_spaces.sync.mesh import Mesh
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.sync.transport import Address

LOOPBACK = Address("127.0.0.1", 0)


def key_of(name):
    return DeviceKey(name.encode().ljust(32, b"."))


def direct(key):
    return Direct(key, BOUNDS.sync_frame_bytes_max, LOOPBACK)


async def contents(store, dataset=NOTES):
    return await store.read(lambda snapshot: {record.id: record.fields for record in snapshot.scan(dataset)})


async def limit_pages(store, count):
    """Limits the store's size. SQLite raises a lower limit to the present size, so 1 is a full disk."""
    await store.write(lambda tx: tx.sql.execute(f"PRAGMA max_page_count = {count}").fetchone())


class Proxied(Direct):
    def __init__(self, node):
        super().__init__(node.key, BOUNDS.sync_frame_bytes_max, LOOPBACK)
        self._node = node

    async def listen(self, accept, before):
        def accepted(link):
            self._node.on_link(link)
            return accept(link)

        (self._node.bound,) = await super().listen(accepted, before)
        self._node.proxy.target = self._node.bound if self._node.dialable else None
        return [self._node.proxy.address]

    async def dial(self, peer, addresses, as_stranger):
        self._node.dials.append(self._node.clock.monotonic())
        await self._node.may_dial.wait()
        self._node.on_link(link := await super().dial(peer, addresses, as_stranger))
        return link

    async def close(self):
        self._node.proxy.target = self._node.bound = None
        await super().close()


class Node:
    def __init__(self, name, folder, clock):
        self.key, self.path, self.clock = key_of(name), folder / f"{name}.db", clock
        self.id, self.proxy, self.dials = self.key.peer_id, Proxy(), []
        self.dialable, self.bound, self.may_dial = True, None, asyncio.Event()
        self.may_dial.set()
        self.on_link = lambda link: None
        """Is given each link that the node dials or accepts, before the mesh is."""
        self.store, self._running = None, contextlib.AsyncExitStack()

    def __repr__(self):
        return self.path.stem

    async def start(self, make_transport=None, listen=None):
        self.annotators = {NOTES.name: lambda snapshot: lambda space, doc: doc}
        opening = open_store(self.path, now=self.clock.now, annotators=self.annotators)
        self.store = await self._running.enter_async_context(opening)
        self.presence = Presence(self.id, self.clock, BOUNDS.reachable_seconds)
        links = make_transport or self._transport, listen, await self._route(self._running)
        mesh = Mesh.open(self.store, self.key, self.clock, self.presence, *links)
        self.mesh = await self._running.enter_async_context(mesh)
        return self

    async def stop(self):
        await self._running.aclose()

    async def send_hello(self, invite, **instead):
        transport = direct(self.key)
        hello = handshake.Hello(invite.inviter.hex(), transport.credential, [], invite.proof(self.key.public), "new")
        return (await handshake.send_hello(transport, self.key, invite.addresses, hello._replace(**instead)))[0]

    async def join(self, inviter):
        invite, _ = await inviter.mesh.invite()
        welcome = await self.send_hello(invite)
        async with open_store(self.path) as store:
            await store.write(lambda tx: handshake.apply_welcome(tx, inviter.id, welcome))
            await store.write(lambda tx: peers.save(tx, {inviter.id: peers.StoredPeer(address=invite.addresses[0])}))
        return self

    async def revoke(self, other):
        await self.store.write(lambda tx: roster.add(tx, [roster.load(tx).revocation(self.key, other.id, self.id)]))

    async def members(self):
        return set((await self.store.read(roster.load)).devices)

    async def is_out(self):
        return self.id not in await self.members()

    async def write(self, *ids):
        await fill(self.store, {record_id: {"text": record_id} for record_id in ids})

    async def has(self, *ids):
        return set(ids) <= set(await contents(self.store))

    def in_step_with(self, other):
        if not (session := self.mesh.sessions.get(other.id)):
            return NotYet(f"{self} has no link to {other}.")
        if not session.caught_up:
            return NotYet(f"{self} has not caught up with {other}: {session.problem or session.stage.name}.")
        return session.is_confirmed or NotYet(f"{other} has not confirmed all that {self} has.")

    def _transport(self):
        return Proxied(self)

    async def _route(self, stack):
        return None


class Household:
    def __init__(self, folder):
        self.clock, self.nodes, self._folder = FakeClock(), [], folder

    def node(self, name):
        self.nodes.append(Node(name, self._folder, self.clock))
        return self.nodes[-1]

    async def add(self, name, inviter, dialable=True):
        node = await self.node(name).join(inviter)
        node.dialable = dialable
        await node.start()
        await self.settle(node, inviter)
        return node

    async def settle(self, a, b):
        await self.eventually(lambda: a.in_step_with(b) and b.in_step_with(a))

    async def eventually(self, check, within_s=60):
        """Waits for a check to pass, as `until` does, while the fake clock runs."""
        __tracebackhide__ = True
        return await self.clock.run_until(check, within_s)

    async def spend(self, seconds):
        await self.clock.spend(seconds)

    async def close(self):
        await asyncio.gather(*(node.stop() for node in self.nodes))
        for node in self.nodes:
            node.proxy.close()
