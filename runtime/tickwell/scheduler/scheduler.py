"""Sleep until something is due, then turn it into runs. After a start or a suspend, sync first."""

import asyncio
import contextlib
import math
from typing import NamedTuple

from tickwell import limits
from tickwell.records.conditions import Conditions
from tickwell.runs import contests, tables
from tickwell.runs.engine import Engine
from tickwell.runs.execution import patiently
from tickwell.runs.run import Run
from tickwell.scheduler import answering, inbox, sifting
from tickwell.scheduler.bidding import Arbiter
from tickwell.scheduler.claiming import Claiming
from tickwell.scheduler.firing import Firing
from tickwell.scheduler.hearing import Hearing
from tickwell.scheduler.starting import Starter
from tickwell.scheduler.timetable import Timetable, count_due
from tickwell.scheduler.turns import Turns
from tickwell_spaces.errors import Unavailable
from tickwell_spaces.logs import log_bug
from tickwell_spaces.record import ACCOUNT
from tickwell_spaces.sync.mesh import Mesh
from tickwell_spaces.transaction import Change, Transaction

_BATCH = 128
_SLEEP_MAX_S = 1  # Timers stand still during a suspend, and the clock can be stepped: keep reading the wall clock.
_CROWD, _WARM_UP_S, _AHEAD_S = 32, 0.3, 2


class _Begun(NamedTuple):
    runs: list[Run]
    bids: dict[str, str | None]


class Scheduler:
    def __init__(
        self, engine: Engine, timetable: Timetable, mesh: Mesh, conditions: Conditions, arbiter: Arbiter | None
    ) -> None:
        self._engine, self._timetable, self._alarm, self._mesh = engine, timetable, timetable.alarm, mesh
        self._clock, self._conditions = engine.around.clock, conditions
        self._arbiter = arbiter
        self._bidding: set[asyncio.Task[None]] = set()
        self._answers: list[tuple[str, str]] = []
        """The relay's, to bids: a key and its holder."""
        self._wake = asyncio.Event()
        self._waking_at = self._looked_ahead_at = -math.inf
        self._away: list[str] | None = None
        """Who was away, the relay included, at the last look. None if the devices have changed since."""
        self._relay_down_at = self._clock.monotonic()
        self._clock_in_doubt = True
        engine.on_room = self._reconsider
        engine.around.store.listeners.append(self._note)

    @property
    def idle(self) -> bool:
        """Nothing more will start until the clock moves or a record changes."""
        asleep = not self._wake.is_set() and not self._mesh.presence.dozed() and not self._bidding
        return asleep and min(self._waking_at, self._alarm.at) > self._clock.now()

    def has_nothing_due_within(self, seconds: float) -> bool:
        return self._alarm.at > self._clock.now() + seconds

    async def serve(self, cut_short: list[str]) -> None:
        """`cut_short` holds the runs that were running when the device last stopped."""
        try:
            await self._serve(cut_short)
        finally:
            for task in self._bidding:
                task.cancel()

    async def _serve(self, cut_short: list[str]) -> None:
        presence, must_sync = self._mesh.presence, True
        while True:
            self._waking_at = -math.inf
            if presence.dozed():
                self._mesh.wake()
                must_sync = True
            presence.tick()
            if must_sync:
                await self._mesh.catch_up()
                must_sync, self._away, self._clock_in_doubt = False, None, True
                continue  # It may have dozed off again meanwhile.
            self._wake.clear()
            now = self._clock.now()
            due = self._away != self._away_now() or cut_short or self._answers or self._alarm.at <= now
            if due and self._engine.room >= _BATCH:
                if await self._start_batch(cut_short[:_BATCH]):
                    del cut_short[:_BATCH]
            elif _WARM_UP_S < self._alarm.at - now < _AHEAD_S and abs(now - self._looked_ahead_at) > _WARM_UP_S:
                await self._look_ahead(now)
            else:
                self._waking_at = min(self._alarm.at if self._alarm.at > now else math.inf, now + _SLEEP_MAX_S)
                # For what is due, wake a little early and go round until the instant.
                early_s = self._clock.coarseness_s if self._waking_at == self._alarm.at else 0
                await self._clock.wait(self._wake, self._waking_at - now - early_s)

    async def _look_ahead(self, now: float) -> None:
        """So that a crowd of runs of a program that has yet to run does not wait for its worker to start."""
        around, self._looked_ahead_at = self._engine.around, now
        with contextlib.suppress(Unavailable):
            # Not a reader, which slow queries could keep waiting.
            if await around.store.write(lambda tx: count_due(tx.sql, now + _AHEAD_S, _CROWD)) == _CROWD:
                around.sandbox.warm_up()

    def _away_now(self) -> list[str]:
        presence = self._mesh.presence
        away = [peer for peer in self._mesh.others if presence.away(peer)]
        return away + ["relay"] * (presence.relay() is False) + ["out of touch"] * (not self._is_in_touch())

    def _is_in_touch(self) -> bool:
        """The relay, if there is one, has been back for long enough to have heard from any device that is on it."""
        relay, now = self._mesh.presence.relay(), self._clock.monotonic()
        if relay is False:
            self._relay_down_at = now
        return relay is None or now - self._relay_down_at > limits.reachable_seconds

    def _note(self, changes: list[Change]) -> None:
        if any(change.dataset.space == ACCOUNT for change in changes):
            self._away = None
        self._reconsider()

    def _reconsider(self) -> None:
        if (self._alarm.at < self._waking_at or self._away is None or self._answers) and self._engine.room >= _BATCH:
            self._wake.set()

    async def _start_batch(self, cut_short: list[str]) -> bool:
        before, self._away = self._away, self._away_now()
        devices_changed, answers, begun = before != self._away, self._answers[:_BATCH], None
        del self._answers[:_BATCH]  # If they are lost here, their bids are made again.
        try:
            begun = await patiently(
                self._engine.around, lambda tx: self._begin_due(tx, cut_short, devices_changed, answers)
            )
        except Exception as error:
            log_bug("starting runs", error)
            if await self._sift():
                self._clock_in_doubt = False
                return False
            await self._clock.wait(asyncio.Event(), _SLEEP_MAX_S)
        if not begun:
            self._away = None
            return False
        self._engine.launch(begun.runs)
        for key, over in begun.bids.items():
            self._bidding.add(task := asyncio.create_task(self._bid(key, over)))
            task.add_done_callback(self._bidding.discard)
        self._clock_in_doubt = False
        return True

    async def _sift(self) -> bool:
        """Whether an odd record was found. The next batch must then review nothing, or it would meet that again."""

        def work(tx: Transaction) -> bool:
            self._review(tx, devices_changed=True)
            self._alarm.bring_forward(0)
            turns = Turns(tx, self._mesh.presence)
            parts = (tx, self._timetable, turns, Starter(tx, self._engine, turns, self._conditions))
            return sifting.set_aside(tx, self._timetable, Hearing(*parts), Firing(*parts), _BATCH)

        try:
            return await patiently(self._engine.around, work)
        except Exception as error:
            log_bug("looking for an odd record", error)
            return False

    async def _bid(self, key: str, over: str | None) -> None:
        assert self._arbiter
        with contextlib.suppress(Unavailable):
            holder = await self._arbiter.claim(key, over)
            self._answers.append((key, holder))
            self._reconsider()

    def _review(self, tx: Transaction, devices_changed: bool) -> None:
        if self._clock_in_doubt:
            self._timetable.doubt_the_future(tx.sql, tx.now)
        if devices_changed:
            self._timetable.stop_waiting(tx.sql, tx.now)
            inbox.stop_waiting(tx.sql)
            contests.stop_waiting(tx.sql, tx.now)

    def _begin_due(
        self, tx: Transaction, cut_short: list[str], devices_changed: bool, answers: list[tuple[str, str]]
    ) -> _Begun | None:
        """None if the device has dozed off since it last looked, and must sync again."""
        if self._mesh.presence.dozed():
            return None
        self._review(tx, devices_changed)
        turns = Turns(tx, self._mesh.presence)
        starter = Starter(tx, self._engine, turns, self._conditions)
        hearing, firing = Hearing(tx, self._timetable, turns, starter), Firing(tx, self._timetable, turns, starter)
        claiming = Claiming(tx, turns, starter, self._engine.around.moves, self._is_in_touch())
        for heard in inbox.due(tx.sql, tx.now, _BATCH // 2):
            hearing.look_at(heard)
        for due in self._timetable.take_due(tx.sql, tx.now, _BATCH):
            firing.look_at(*due)
        for answer in answers:
            claiming.look_at(*answer)
        for key in contests.due(tx.sql, tx.now, _BATCH):
            claiming.look_at(key)
        resumed = [self._engine.resume(tx, run) for run in cut_short or tables.waking(tx.sql, tx.now, _BATCH // 2)]
        answering_runs, has_more = answering.begin_next(tx, self._engine)
        coming = (self._timetable.next_due(tx.sql), tables.next_wake(tx.sql), inbox.next_due(tx.sql))
        self._alarm.set(0 if has_more else None, contests.next_due(tx.sql), *coming)
        return _Begun(starter.runs + answering_runs + [run for run in resumed if run], claiming.bids)
