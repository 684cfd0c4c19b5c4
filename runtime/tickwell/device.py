"""A device: a home, opened, with its parts wired together. Every front works through one."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass

from tickwell import keyfile, limits
from tickwell.effects import randomness, records, time
from tickwell.home import Home
from tickwell.records import datasets, permissions, programs, trigger
from tickwell.records.authority import PERSON
from tickwell.records.door import Door
from tickwell.runs import receipts, tables
from tickwell.runs.engine import Engine
from tickwell.runs.execution import Surroundings
from tickwell.runs.stopping import Stops
from tickwell.sandbox.pool import Pool
from tickwell.sandbox.program import Source
from tickwell.scheduler import timetable
from tickwell.scheduler.scheduler import Scheduler
from tickwell_spaces import catalog, chat
from tickwell_spaces.clock import Clock
from tickwell_spaces.layout import Bounds, Layout
from tickwell_spaces.logs import log
from tickwell_spaces.store import Store
from tickwell_spaces.transaction import Hooks, Transaction

LAYOUT = Layout(
    Bounds(
        filter_terms_max=limits.filter_terms_max,
        path_segments_max=limits.path_segments_max,
        query_seconds_max=limits.query_seconds_max,
        query_result_bytes_max=limits.query_result_bytes_max,
        subscription_backlog_max=limits.subscription_backlog_max,
        subscriptions_max=limits.subscriptions_max,
    ),
    shapes={
        chat.MESSAGES: chat.SHAPE,
        datasets.TRIGGERS: trigger.SHAPE,
        datasets.TRIGGER_RUNS: receipts.SHAPE,
        datasets.OTHER_RUNS: receipts.SHAPE,
        datasets.PROGRAMS: programs.SHAPE,
    },
    views_version=1,
    migrations={"chains": permissions.MIGRATIONS, "runs": tables.MIGRATIONS, "timetable": timetable.MIGRATIONS},
)


@dataclass(frozen=True)
class Device:
    peer_id: str
    token: str
    space: str
    """The first space, which requests use unless they name another."""
    clock: Clock
    store: Store
    door: Door
    engine: Engine
    stops: Stops
    scheduler: Scheduler

    def begin_stopping(self) -> None:
        """Let go of callers that would otherwise wait indefinitely."""
        self.store.close_subscriptions()
        self.engine.release_watchers()


@contextlib.asynccontextmanager
async def open_device(home: Home, clock: Clock | None = None) -> AsyncIterator[Device]:
    """Run a device for the length of the block. An empty home gets keys, a space, its anchor and its chat."""
    clock = clock or Clock()
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(home.locked())
        key = keyfile.load_or_create(home)
        table, door = timetable.Timetable(key.peer_id), Door(default_owner=lambda _: key.peer_id)
        stops = Stops(table.alarm.bring_forward)
        hooks: Hooks = {
            datasets.TRIGGERS: [table.note, stops.follow_trigger],
            datasets.TRIGGER_RUNS: [stops.follow_receipt],
            datasets.OTHER_RUNS: [stops.follow_receipt],
        }
        store = await stack.enter_async_context(Store.open(home.database, key.database, LAYOUT, clock.now, hooks))
        space = await store.write(lambda tx: _furnish(tx, door, key.peer_id))

        proven = [Source(found.name, found.source).digest for found in programs.shipped().values()]
        pool = await stack.enter_async_context(Pool.open(proven))
        if not pool.confined:
            log.warning(
                "This system has no seccomp, so only the Starlark language keeps guests from files and sockets."
            )
        effects = records.effects(store, door) | randomness.effects() | time.effects()
        engine = Engine(Surroundings(store, pool, clock, effects, key.peer_id, table.alarm.bring_forward))
        stack.push_async_callback(engine.close)

        scheduler = Scheduler(engine, table)
        cut_short = await store.read(lambda snapshot: tables.running(snapshot.sql))
        stack.push_async_callback(_stop, asyncio.create_task(scheduler.serve(cut_short)))
        yield Device(key.peer_id, key.derive("api token").hex(), space, clock, store, door, engine, stops, scheduler)


def _furnish(tx: Transaction, door: Door, peer_id: str) -> str:
    if not tx.get(datasets.DEVICES, peer_id):
        tx.set(datasets.DEVICES, peer_id, {"name": socket.gethostname()})
    return (catalog.list_spaces(tx) or [door.create_space(tx, PERSON, "Personal")])[0].id


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
