"""A device: a home, opened, with its parts wired together. Every front works through one."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from tickwell import limits
from tickwell.effects import host, registry
from tickwell.features import running
from tickwell.features.http.client import Client
from tickwell.features.sources import Source, SourceContext
from tickwell.home import Home
from tickwell.keys import keyfile
from tickwell.operations.context import Context
from tickwell.records import fleet, programs
from tickwell.records.authority import PERSON, Caller
from tickwell.records.rota import Conditions
from tickwell.records.writer import RecordWriter
from tickwell.runs import tables
from tickwell.runs.engine import Engine
from tickwell.runs.execution import RunContext
from tickwell.runs.stopping import Stops
from tickwell.runs.transitions import Transitions
from tickwell.sandbox import program
from tickwell.sandbox.pool import Pool, Sandbox
from tickwell.scheduler import retention, takeover
from tickwell.scheduler.health import SCHEDULING, Health
from tickwell.scheduler.leases.policy import LeaseStore
from tickwell.scheduler.scheduler import Scheduler
from tickwell.scheduler.timetable import Timetable
from tickwell.storage import open_store
from tickwell_spaces import catalog
from tickwell_spaces.clock import Clock
from tickwell_spaces.connection import ThreadedConnection
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.logs import log
from tickwell_spaces.store import Connect, Store
from tickwell_spaces.sync.mesh import Mesh
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.sync.relay.server import Names, RelaySettings, Route
from tickwell_spaces.sync.relay.server import Server as RelayServer
from tickwell_spaces.sync.transport import Address, Transport
from tickwell_spaces.transaction import Transaction

if TYPE_CHECKING:
    from tickwell_spaces.sync.relay.connection import Connection

P = TypeVar("P")
T = TypeVar("T")


@dataclass(frozen=True)
class DeviceOptions:
    """Where a device meets the disk, other processes and the network. A simulation supplies its own."""

    sync_listen: Address | None = None
    """Listen here from the start. By default a device listens once it has a peer or an open invite."""
    sync_advertise: Sequence[Address] = ()
    connect: Connect = ThreadedConnection.open
    api_port: int | None = None
    """Where its API listens, so that no guest can call it."""
    host_effects: Sequence[host.HostEffect] = ()
    relay: RelaySettings | None = None

    def leases(
        self, relay: "Connection | None", mesh: Mesh
    ) -> contextlib.AbstractAsyncContextManager[LeaseStore | None]:
        if not relay:
            return contextlib.nullcontext()
        from tickwell.scheduler.leases.bucket import LeaseBucket

        return LeaseBucket.open(relay, mesh.presence.me, lambda: [mesh.presence.me, *mesh.others])

    def sources(self) -> Sequence[type[Source]]:
        return running.KINDS

    def connect_relay(self, names: Names) -> "contextlib.AbstractAsyncContextManager[Connection | None]":
        if not self.relay:
            return contextlib.nullcontext()
        from tickwell_spaces.sync.relay.connection import Connection

        return Connection.open(self.relay, names)

    def relay_server(self, connection: "Connection | None") -> RelayServer | None:
        if not connection:
            return None
        from tickwell_spaces.sync.relay.jetstream import JetStream

        return JetStream(connection)

    def transport(self, key: DeviceKey) -> Transport:
        from tickwell_spaces.sync.direct import Direct  # Only here: a device on its own never needs its libraries.

        return Direct(key, limits.sync_frame_bytes_max, self.sync_listen, self.sync_advertise)

    @contextlib.asynccontextmanager
    async def sandbox(self) -> AsyncIterator[Sandbox]:
        proven = [program.Source(found.name, found.source).digest for found in programs.shipped().values()]
        async with Pool.open(proven) as pool:
            if not pool.confined:
                log.warning("This system has no seccomp, so only Starlark itself keeps guests from files and sockets.")
            yield pool


@dataclass(frozen=True)
class Device:
    key: DeviceKey
    space: str
    """The first space, which requests use unless they name another."""
    clock: Clock
    store: Store
    mesh: Mesh
    writer: RecordWriter
    engine: Engine
    stops: Stops
    scheduler: Scheduler
    health: Health
    conditions: Conditions
    sources: list[Source]
    home: Home
    stopping: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def peer_id(self) -> str:
        return self.key.peer_id

    @cached_property
    def token(self) -> str:
        return self.key.derive("api token").hex()

    @cached_property
    def agent_token(self) -> str:
        return self.key.derive("agent token").hex()

    async def act(self, operation: Callable[[Context, P], T], caller: Caller, space: str, request: P) -> T:
        return await self.store.write(lambda tx: operation(Context(tx, self.writer, caller, space, tx.now), request))

    async def rehearse(self, operation: Callable[[Context, P], T], caller: Caller, space: str, request: P) -> T:
        """As `act`, for a request that must change nothing."""
        return await self.store.rehearse(lambda tx: operation(Context(tx, self.writer, caller, space, tx.now), request))

    def begin_stopping(self) -> None:
        """Let go of callers that would otherwise wait indefinitely."""
        self.stopping.set()
        self.store.close_subscriptions()
        self.engine.release_watchers()


@contextlib.asynccontextmanager
async def open_device(
    home: Home, clock: Clock | None = None, parts: DeviceOptions | None = None
) -> AsyncIterator[Device]:
    """Run a device for the length of the block. An empty home gets keys, a space, its anchor and its chat."""
    clock, parts = clock or Clock(), parts or DeviceOptions()
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(home.locked())
        key = keyfile.load_or_create(home)

        def is_relay_up() -> bool | None:
            return leases.connected and bool(mesh.relay and mesh.relay.connected) if leases else None

        table, presence = Timetable(key.peer_id), Presence(key.peer_id, clock, limits.reachable_seconds, is_relay_up)
        store, writer = (
            await stack.enter_async_context(open_store(home, key, clock, table, parts.connect, presence)),
            RecordWriter(presence, tables.unended),
        )
        space, names = await store.write(lambda tx: (_furnish(tx, writer, key.peer_id), Names.of_account(tx)))
        supervisor = (health := Health(store, clock)).supervisor

        sandbox = await stack.enter_async_context(parts.sandbox())
        relay = await stack.enter_async_context(parts.connect_relay(names))
        route = Route(server, names) if (server := parts.relay_server(relay)) else None
        listen = True if parts.sync_listen else None
        mesh = await stack.enter_async_context(
            Mesh.open(store, key, clock, presence, lambda: parts.transport(key), listen, route, supervisor)
        )
        web, conditions = Client(lambda: (parts.api_port, mesh.port)), Conditions()
        context = SourceContext(store, clock, key.peer_id, space, home, web, conditions)
        sources = await stack.enter_async_context(running.running(context, parts.sources(), supervisor))
        transitions = Transitions(key.peer_id, table.alarm.bring_forward)
        effects = registry.effects(context, sandbox, writer, transitions, parts.host_effects)
        engine = Engine(RunContext(store, sandbox, clock, effects, transitions, mesh))
        stack.push_async_callback(engine.close)

        leases = await stack.enter_async_context(parts.leases(relay, mesh))
        scheduler = Scheduler(engine, table, conditions, leases)
        duties: dict[str, Callable[[], Awaitable[None]]] = {
            SCHEDULING: scheduler.serve,
            "checking that it can fire": partial(health.serve, mesh),
            "finishing a restore": partial(takeover.finish_restore, engine.context, mesh),
            "taking over a removed device's runs": partial(takeover.serve, engine.context, mesh),
            "removing what has expired": partial(retention.serve, engine.context),
        }
        for doing, duty in duties.items():
            stack.push_async_callback(_stop, asyncio.create_task(supervisor.keep(doing, duty)))
        yield Device(
            key,
            space,
            clock,
            store,
            mesh,
            writer,
            engine,
            Stops(table.alarm.bring_forward),
            scheduler,
            health,
            conditions,
            sources,
            home,
        )


def _furnish(tx: Transaction, writer: RecordWriter, peer_id: str) -> str:
    if not catalog.list_spaces(tx):
        tx.set(catalog.DEVICES, peer_id, {"name": socket.gethostname()})
        fleet.activate(tx, peer_id)
        writer.create_space(tx, PERSON, "Personal")
    retention.begin(tx)
    return catalog.list_spaces(tx)[0].id


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
