"""Sleep until something is due, then turn it into runs, as far as the `hold` allows."""

import asyncio
import contextlib
import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

from tickwell import limits
from tickwell.records import quarantine, settings
from tickwell.records.rota import Conditions
from tickwell.runs import tables
from tickwell.runs.engine import Engine
from tickwell.runs.execution import write_with_retry
from tickwell.scheduler import inbox
from tickwell.scheduler.hold import Hold
from tickwell.scheduler.leases import pending
from tickwell.scheduler.leases.policy import LeaseStore
from tickwell.scheduler.queues import BATCH, QUEUES, Batch
from tickwell.scheduler.timetable import Timetable
from tickwell_spaces.connection import is_disk_fault
from tickwell_spaces.errors import Unavailable
from tickwell_spaces.logs import log_bug
from tickwell_spaces.record import ACCOUNT
from tickwell_spaces.sync.catch_up import Stage
from tickwell_spaces.transaction import Change, Transaction

_SLEEP_MAX_S = 1  # Timers stand still during a suspend, and the clock can be stepped: keep reading the wall clock.


class _Outlook(NamedTuple):
    """What decides whose a fire is, and whether it may start. When it changes, all that waits is looked at again."""

    round: int
    stage: Stage
    has_word: bool
    away: list[str]
    has_relay: bool | None
    is_in_touch: bool


class Scheduler:
    def __init__(self, engine: Engine, timetable: Timetable, conditions: Conditions, leases: LeaseStore | None) -> None:
        self._engine, self._timetable, self._alarm = engine, timetable, timetable.alarm
        self._mesh, self._clock, self._conditions = engine.context.mesh, engine.context.clock, conditions
        self._leases, self._catch_up = leases, self._mesh.presence.catch_up
        self._bidding: set[asyncio.Task[None]] = set()
        self._answers: dict[str, str] = {}
        self._cut_short: list[str] = []
        self._held_runs: set[str] = set()
        self._wake = asyncio.Event()
        self._waking_at = -math.inf
        self._outlook: _Outlook | None = None
        """At the last look. None if the devices have changed since."""
        self._had_backlog, self._clock_checked_in = False, 0
        """The latter is a round. Any of them may have begun with a step of the clock."""
        self._relay_down_at = self._clock.monotonic()
        engine.on_room = self._reconsider
        engine.context.store.listeners.append(self._note)
        self._mesh.listeners.append(self._reconsider)

    @property
    def idle(self) -> bool:
        """Nothing more will start until the clock moves or a record changes."""
        asleep = not self._wake.is_set() and not self._mesh.presence.dozed() and not self._bidding
        return asleep and self._waking_at > self._clock.now() and not self._has_work()

    def has_nothing_due_within(self, seconds: float) -> bool:
        return self._alarm.at > self._clock.now() + seconds

    async def serve(self) -> None:
        """Runs that were running when the device, or this, last stopped are resumed."""
        self._cut_short = await self._engine.context.store.read(lambda snapshot: tables.running(snapshot.sql))
        self._outlook = None
        try:
            while True:
                await self._take_a_step()
        finally:
            for task in self._bidding:
                task.cancel()

    async def _take_a_step(self) -> None:
        self._waking_at = -math.inf
        self._mesh.tick()
        if Stage.STOPPED < self._catch_up.stage < Stage.CURRENT:
            self._catch_up.limit_wait((await self._engine.context.store.read(settings.defaults)).peer_wait_s)
            self._mesh.tick()
        self._wake.clear()
        now = self._clock.now()
        if self._has_work() and self._engine.room >= BATCH:
            await self._start_batch()
            return
        self._waking_at = min(self._alarm.at if self._alarm.at > now else math.inf, now + _SLEEP_MAX_S)
        # For what is due, wake a little early and go round until the instant.
        early_s = self._clock.coarseness_s if self._waking_at == self._alarm.at else 0
        await self._clock.wait(self._wake, self._waking_at - now - early_s)

    def _has_work(self) -> bool:
        if self._catch_up.stage == Stage.STOPPED:
            return False
        has_backlog = self._catch_up.has_backlog()
        may_resume = bool(self._cut_short) and self._catch_up.stage == Stage.CURRENT and not has_backlog
        has_changed = self._outlook != self._look_out() or self._had_backlog > has_backlog
        return may_resume or has_changed or bool(self._answers) or self._alarm.at <= self._clock.now()

    def _look_out(self) -> _Outlook:
        presence, now = self._mesh.presence, self._clock.monotonic()
        if (has_relay := presence.relay()) is False:
            self._relay_down_at = now
        # The relay, if there is one, has been back for long enough to have heard from any device that is on it.
        is_in_touch = has_relay is None or now - self._relay_down_at > limits.reachable_seconds
        away = [peer for peer in self._mesh.others if presence.away(peer)]
        return _Outlook(
            self._catch_up.round, self._catch_up.stage, self._catch_up.has_word, away, has_relay, is_in_touch
        )

    def _note(self, changes: list[Change]) -> None:
        if any(change.dataset.space == ACCOUNT for change in changes):
            self._outlook = None
        self._reconsider()

    def _reconsider(self) -> None:
        is_asleep = self._waking_at > -math.inf and self._engine.room >= BATCH
        if is_asleep and (self._clock.now() < self._alarm.at < self._waking_at or self._has_work()):
            self._wake.set()

    async def _start_batch(self) -> None:
        """If the batch fails, it is done again with each item tried first, so that a bad one holds up no other."""
        before, self._outlook = self._outlook, (outlook := self._look_out())
        # If answers are lost here, their bids are made again.
        answers = {key: self._answers.pop(key) for key in list(islice(self._answers, BATCH))}
        parts = (self._engine, self._timetable, self._mesh.presence, self._conditions)

        def work(is_careful: bool, tx: Transaction) -> Batch | None:
            """None if the device has dozed off, stopped or caught up since it last looked."""
            hold = Hold.of(self._catch_up)  # Here, since a backlog may have begun in this same commit.
            if self._mesh.presence.dozed() or (hold.round, hold.stage) != (outlook.round, outlook.stage):
                return None
            self._review(tx, before, outlook, hold)
            cut_short = self._cut_short[:BATCH] if hold.is_over and not hold.has_backlog else []
            terms = (*parts, hold, outlook.is_in_touch, answers, cut_short, self._held_runs)
            return self._handle_due(lambda: Batch(tx, *terms), is_careful)

        try:
            batch = await write_with_retry(self._engine.context, partial(work, False))
        except Exception:
            batch = await write_with_retry(self._engine.context, partial(work, True))
        if not batch:
            self._outlook = None
            return
        self._had_backlog, self._clock_checked_in = batch.hold.has_backlog, outlook.round
        del self._cut_short[: len(batch.cut_short)]
        self._engine.launch(batch.runs, outlook.round)
        for key, over in batch.bids.items():
            self._bidding.add(task := asyncio.create_task(self._bid(key, over)))
            task.add_done_callback(self._bidding.discard)

    def _review(self, tx: Transaction, before: _Outlook | None, outlook: _Outlook, hold: Hold) -> None:
        if self._clock_checked_in != outlook.round:
            self._timetable.doubt_the_future(tx.sql, tx.now)
        if before != outlook:
            self._timetable.stop_waiting(tx.sql, tx.now)
        if before != outlook or self._had_backlog > hold.has_backlog:
            inbox.stop_waiting(tx.sql)
            pending.stop_waiting(tx.sql, tx.now)
            self._held_runs.clear()

    def _handle_due(self, new_batch: Callable[[], Batch], is_careful: bool) -> Batch:
        batch = new_batch()
        tx, queues = batch.tx, [kind(batch) for kind in QUEUES]
        for queue in queues:
            for item in queue.take_due():
                if not (error := is_careful and _error_of(tx, partial(type(queue)(new_batch()).handle, item))):
                    queue.handle(item)
                elif quarantine.add(tx.sql, queue.set_aside(item, type(error).__name__)):
                    log_bug("starting something, which is set aside", error)
        self._alarm.set(quarantine.release(tx.sql, tx.now), *(queue.next_due() for queue in queues))
        return batch

    async def _bid(self, key: str, over: str | None) -> None:
        assert self._leases
        with contextlib.suppress(Unavailable):
            self._answers[key] = await self._leases.claim(key, over)
            self._reconsider()


def _error_of(tx: Transaction, work: Callable[[], None]) -> Exception | None:
    """What `work` would raise through a fault of its own. None of its writes is kept."""
    try:
        tx.rehearse(work)
    except Exception as error:
        if is_disk_fault(error):
            raise
        return error
    return None
