"""The queues of things that fall due, behind one interface. Each is valid within one transaction."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

from tickwell.features.agent import chat_turns
from tickwell.records import datasets, quarantine
from tickwell.records.rota import Conditions
from tickwell.runs import tables
from tickwell.runs.engine import Engine
from tickwell.runs.run import Run
from tickwell.scheduler import inbox
from tickwell.scheduler.event_dispatch import EventDispatcher
from tickwell.scheduler.firing import Firing
from tickwell.scheduler.hold import Hold
from tickwell.scheduler.inbox import InboxEntry
from tickwell.scheduler.leases import pending
from tickwell.scheduler.leases.queue import Claiming
from tickwell.scheduler.ownership import Ownership
from tickwell.scheduler.starter import Starter
from tickwell.scheduler.timetable import Due, Timetable
from tickwell_spaces.record import Record
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.transaction import Transaction

T = TypeVar("T")

BATCH = 128
_RETRY_S = 60
_SHOWN_S = 86_400  # For what is not tried again.


@dataclass
class Batch:
    """One look at what is due. `runs` and `bids` collect what must be launched, or put to the relay, on its commit."""

    tx: Transaction
    engine: Engine
    timetable: Timetable
    presence: Presence
    conditions: Conditions
    hold: Hold
    is_in_touch: bool
    answers: dict[str, str]
    """The relay's, to bids: the holder of each key."""
    cut_short: list[str]
    """Runs that were running when the scheduler started."""
    held_runs: set[str]
    """Runs that are due, and wait for the hold to end."""
    runs: list[Run] = field(default_factory=list, init=False)
    bids: dict[str, str | None] = field(default_factory=dict, init=False)

    @cached_property
    def ownership(self) -> Ownership:
        return Ownership(self.tx, self.presence)

    @cached_property
    def starter(self) -> Starter:
        return Starter(self.tx, self.engine, self.ownership, self.conditions, self.runs)

    def trigger(self, space: str, trigger_id: str) -> Record | None:
        return self.tx.live(datasets.on_anchor(space, datasets.TRIGGERS), trigger_id)


class DueQueue(ABC, Generic[T]):
    def __init__(self, batch: Batch) -> None:
        self._batch, self._tx, self._sql, self._hold = batch, batch.tx, batch.tx.sql, batch.hold

    @abstractmethod
    def take_due(self) -> list[T]: ...

    @abstractmethod
    def handle(self, item: T) -> None:
        """Start it, leave it to another device, or have it wait for the hold to end."""

    @abstractmethod
    def set_aside(self, item: T, error: str) -> quarantine.Entry:
        """Get an item that cannot be handled out of the others' way."""

    @abstractmethod
    def next_due(self) -> float | None: ...

    def _tried_again(self, space: str, record_id: str, error: str, kind: str = quarantine.TRIGGER) -> quarantine.Entry:
        return quarantine.Entry(space, record_id, kind, error, self._tx.now + _RETRY_S + 1)


class Events(DueQueue[InboxEntry]):
    def take_due(self) -> list[InboxEntry]:
        return inbox.due(self._sql, self._tx.now, BATCH // 2)

    def handle(self, item: InboxEntry) -> None:
        batch = self._batch
        if self._hold.admits_event(self._tx, item, batch.trigger(item.space, item.trigger)):
            EventDispatcher(self._tx, batch.timetable, batch.ownership, batch.starter).look_at(item)
        else:
            inbox.put_off(self._sql, item, math.inf)

    def set_aside(self, item: InboxEntry, error: str) -> quarantine.Entry:
        inbox.put_off(self._sql, item, self._tx.now + _RETRY_S)
        return self._tried_again(item.space, item.trigger, error)

    def next_due(self) -> float | None:
        return inbox.next_due(self._sql)


class Triggers(DueQueue[Due]):
    def take_due(self) -> list[Due]:
        return self._batch.timetable.take_due(self._sql, self._tx.now, BATCH)

    def handle(self, item: Due) -> None:
        batch, hold = self._batch, self._hold
        if hold.is_over or hold.admits_trigger(self._tx, batch.trigger(item.space, item.id)):
            Firing(self._tx, batch.timetable, batch.ownership, batch.starter, hold.excused_s(self._tx.now)).look_at(
                *item
            )

    def set_aside(self, item: Due, error: str) -> quarantine.Entry:
        self._batch.timetable.set(self._sql, item.space, item.id, self._tx.now + _RETRY_S)
        return self._tried_again(item.space, item.id, error)

    def next_due(self) -> float | None:
        return self._batch.timetable.next_due(self._sql)


class Contests(DueQueue[str]):
    def take_due(self) -> list[str]:
        return list(dict.fromkeys([*self._batch.answers, *pending.due(self._sql, self._tx.now, BATCH)]))

    def handle(self, item: str) -> None:
        batch, tx = self._batch, self._tx
        if not (lease := pending.get(self._sql, item)):
            return
        if self._hold.admits_run(tx, lease.spec, lease.since):
            claiming = Claiming(
                tx, batch.ownership, batch.starter, batch.engine.context.transitions, batch.is_in_touch, batch.bids
            )
            claiming.look_at(lease, batch.answers.get(item))
        else:
            pending.put_off(self._sql, item, tx.now + _RETRY_S)

    def set_aside(self, item: str, error: str) -> quarantine.Entry:
        space, trigger_id = pending.put_off(self._sql, item, self._tx.now + _RETRY_S)
        return self._tried_again(
            space, trigger_id or item, error, quarantine.TRIGGER if trigger_id else "piece of work"
        )

    def next_due(self) -> float | None:
        return pending.next_due(self._sql)


class WakingRuns(DueQueue[str]):
    def take_due(self) -> list[str]:
        batch = self._batch
        unattended = (run_id for run_id in batch.cut_short if not batch.engine.is_executing(run_id))
        stranded = [run_id for run_id in unattended if tables.status(self._sql, run_id) == "running"]
        return stranded or tables.waking(self._sql, self._tx.now, BATCH // 2, but=batch.held_runs)

    def handle(self, item: str) -> None:
        if not (run := tables.load(self._sql, item)):
            return
        is_stopped = tables.stop_state(self._sql, item)[1] is not None
        if is_stopped or self._hold.admits_run(self._tx, run.spec, run.started_at):
            self._batch.runs.append(self._batch.engine.resume(self._tx, run))
        else:
            self._batch.held_runs.add(item)

    def set_aside(self, item: str, error: str) -> quarantine.Entry:
        space = self._batch.engine.abandon(self._tx, item)
        return quarantine.Entry(space, item, "run", error, self._tx.now + _SHOWN_S)

    def next_due(self) -> float | None:
        return tables.next_wake(self._sql, but=self._batch.held_runs)


class ChatTurns(DueQueue[tuple[str, str]]):
    _has_more = False

    def take_due(self) -> list[tuple[str, str]]:
        since = -math.inf if self._hold.is_over else self._hold.since
        waiting = chat_turns.waiting(self._tx, self._batch.presence.me, since)
        self._has_more = bool(waiting)
        return waiting

    def handle(self, item: tuple[str, str]) -> None:
        if run := chat_turns.begin(self._tx, self._batch.engine, *item):
            self._batch.runs.append(run)

    def set_aside(self, item: tuple[str, str], error: str) -> quarantine.Entry:
        chat_turns.forget(self._sql, *item)
        return quarantine.Entry(*item, "chat message", error, self._tx.now + _SHOWN_S)

    def next_due(self) -> float | None:
        return 0 if self._has_more and not chat_turns.is_busy(self._tx) else None


QUEUES: tuple[type[DueQueue[Any]], ...] = (Events, Triggers, Contests, WakingRuns, ChatTurns)
