"""Sleep until something is due, then turn it into runs.

Taking a trigger off the timetable and storing its run are one transaction: an occurrence is pending or has a run,
never both and never neither.
"""

import asyncio
import math

from tickwell.records import datasets, trigger
from tickwell.runs import tables
from tickwell.runs.engine import Engine
from tickwell.runs.execution import patiently
from tickwell.runs.linking import Linker
from tickwell.runs.run import Order, Run, budget
from tickwell.scheduler.timetable import Timetable, pending, run_id
from tickwell_spaces import values
from tickwell_spaces.logs import log_bug
from tickwell_spaces.transaction import Transaction

_BATCH = 128
_SLEEP_MAX_S = 1  # Timers stand still during a suspend, and the clock can be stepped: keep reading the wall clock.


class Scheduler:
    def __init__(self, engine: Engine, timetable: Timetable) -> None:
        self._engine, self._timetable, self._alarm = engine, timetable, timetable.alarm
        self._clock = engine.around.clock
        self._wake = asyncio.Event()
        self._waking_at = math.inf
        engine.on_room = self._reconsider
        engine.around.store.listeners.append(lambda _: self._reconsider())

    @property
    def idle(self) -> bool:
        return self._alarm.at > self._clock.now() and self._waking_at != -math.inf

    async def serve(self, cut_short: list[str]) -> None:
        """`cut_short` holds the runs that were running when the device last stopped."""
        while True:
            self._wake.clear()
            now = self._clock.now()
            if (cut_short or self._alarm.at <= now) and self._engine.room >= _BATCH:
                self._waking_at = -math.inf
                await self._start_batch(cut_short[:_BATCH])
                del cut_short[:_BATCH]
            else:
                self._waking_at = min(self._alarm.at if self._alarm.at > now else math.inf, now + _SLEEP_MAX_S)
                await self._clock.wait(self._wake, self._waking_at - now)

    def _reconsider(self) -> None:
        if self._alarm.at < self._waking_at and self._engine.room >= _BATCH:
            self._wake.set()

    async def _start_batch(self, cut_short: list[str]) -> None:
        try:
            self._engine.launch(await patiently(self._engine.around, lambda tx: self._begin_due(tx, cut_short)))
        except Exception as error:
            log_bug("starting runs", error)
            await self._clock.wait(asyncio.Event(), _SLEEP_MAX_S)

    def _begin_due(self, tx: Transaction, cut_short: list[str]) -> list[Run]:
        linker, runs = Linker(tx), []
        for space, trigger_id in self._timetable.take_due(tx.sql, tx.now, _BATCH):
            runs += self._begin(tx, linker, space, trigger_id)
        for waking in cut_short or tables.waking(tx.sql, tx.now, _BATCH // 2):
            runs.append(self._engine.resume(tx, waking))
        self._alarm.set(self._timetable.next_due(tx.sql), tables.next_wake(tx.sql))
        return runs

    def _begin(self, tx: Transaction, linker: Linker, space: str, trigger_id: str) -> list[Run]:
        record = tx.get(datasets.on_anchor(space, datasets.TRIGGERS), trigger_id)
        if not record or not (found := pending(space, record, self._timetable.device)):
            return []
        occurrence, action = found
        depth, chain = trigger.descent(record)
        order = Order(
            space=space,
            key=occurrence.key,
            program=action.program,
            args=values.dump({} if action.args is None else action.args),
            globals="{}",
            budget=budget(action.limits),
            grants=tuple(sorted(set(action.grants))),
            autonomy=action.autonomy,
            depth=depth,
            run_by="schedule",
            occurrence=occurrence,
            chain=chain,
        )
        return [self._engine.begin_named(tx, linker, run_id(occurrence, self._timetable.device), order)]
