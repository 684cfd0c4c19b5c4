"""Calendars as a source. It keeps the agenda of each calendar that this device reads fresh, and emits its reminders."""

import asyncio
from collections.abc import Callable
from typing import Any

from tickwell import limits
from tickwell.features.calendar import calendars, loader
from tickwell.features.calendar.agenda import Agenda, Reminders, span
from tickwell.features.calendar.calendars import Calendar
from tickwell.features.sources import Source, SourceContext, Status
from tickwell.records import fleet
from tickwell.records.events import Event
from tickwell.records.rota import Appointment
from tickwell.times import zones
from tickwell_spaces import ids
from tickwell_spaces.errors import Refusal
from tickwell_spaces.record import ACCOUNT
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

_LOOK_S = 5  # At the wall clock, since timers stand still in a suspend, and at a file's date.
_RETRY_S = 60
_NAMED_MAX = 3


class Calendars(Source):
    def __init__(self, context: SourceContext) -> None:
        super().__init__(context)
        self._watches: dict[str, Watch] = {}

    async def prepare(self) -> None:
        await self._follow(await self.context.store.read(self._mine))

    async def serve(self) -> None:
        running: dict[Watch, asyncio.Task[None]] = {}
        with self.context.woken_by(lambda change: change.dataset.space == ACCOUNT) as changed:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    changed.clear()
                    mine = await self.context.store.read(self._mine)
                    for watch in [watch for watch in running if mine.get(watch.name) != watch.calendar]:
                        running[watch].cancel()
                        await asyncio.wait([running.pop(watch)])
                    await self._follow(mine)
                    for watch in self._watches.values():
                        running[watch] = running.get(watch) or tasks.create_task(watch.serve())
                    await changed.wait()

    def statuses(self) -> list[Status]:
        unused = "This device reads no calendar. Add one with `tickwell calendar add`."
        found = [watch.status() for watch in self._watches.values()]
        return found or [Status(source="calendar", available=False, reason=unused)]

    def _mine(self, snapshot: Snapshot) -> dict[str, Calendar]:
        found = calendars.load(snapshot).items()
        return {
            name: each for name, each in found if self.context.device in map(fleet.load(snapshot).heir, each.devices)
        }

    async def _follow(self, mine: dict[str, Calendar]) -> None:
        for name in self._watches.keys() - mine.keys():
            await self._forget(name)
        for name, calendar in mine.items():
            if name not in self._watches or self._watches[name].calendar != calendar:
                self._watches[name] = Watch(self.context, name, calendar, self._publish)
                await self._watches[name].recall()

    async def _forget(self, name: str) -> None:
        await self.context.store.write(lambda tx: tx.set_local(_agenda_key(name), None))
        del self._watches[name]
        self._publish()

    def _publish(self) -> None:
        agendas = [watch.agenda for watch in self._watches.values() if watch.agenda]
        entries = (entry for agenda in agendas for entry in agenda.entries)
        found = [Appointment(each.start, each.end, each.payload["subject"], each.is_busy) for each in entries]
        self.context.conditions.appointments = found if agendas else None


def _agenda_key(calendar: str) -> str:
    """Of the local value that holds the last good agenda."""
    return f"agenda {calendar}"


class Watch:
    def __init__(self, context: SourceContext, name: str, calendar: Calendar, changed: Callable[[], None]) -> None:
        self.context, self.name, self.calendar, self._changed = context, name, calendar, changed
        self.agenda: Agenda | None = None
        self._reminders = Reminders(name, since=context.clock.now())
        self._setting = ids.derive(calendar.location, calendar.tz, str(calendar.lead_s))
        self._fault: str | None = "It has not been read yet."
        self._tried_at: float | None = None
        self._edition: object = None
        self._digest = ""
        self._wake = asyncio.Event()

    async def recall(self) -> None:
        def read(snapshot: Snapshot) -> Agenda | None:
            kept: Any = snapshot.get_local(_agenda_key(self.name))
            return Agenda.from_json(kept["agenda"]) if kept and kept["setting"] == self._setting else None

        self._adopt(await self.context.store.read(read))

    async def serve(self) -> None:
        clock, refreshing, looked_at = self.context.clock, None, None
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._wake.clear()
                now = clock.now()  # Before the check, which a suspend in its midst would outdate.
                if (not refreshing or refreshing.done()) and await self._is_stale():
                    refreshing = tasks.create_task(self._refresh())
                if refreshing and looked_at and now - looked_at > limits.calendar_refresh_seconds:
                    await refreshing  # The machine has slept, and what is overdue may have been cancelled.
                looked_at = now
                await self._remind(looked_at)
                if self.agenda and self.agenda.until <= looked_at:
                    self._adopt(None)
                await clock.wait(self._wake, min(looked_at + _LOOK_S, self._reminders.next_at) - clock.now())

    def status(self) -> Status:
        notes = [self._fault] if self._fault else []
        if self.agenda and self._fault:
            until = zones.spoken(self.agenda.until, zones.zone(self.calendar.tz))
            notes.append(f"Its last good copy is in use, and reaches to {until}.")
        if self.agenda and (left_out := self.agenda.left_out):
            more = f"; and {len(left_out) - _NAMED_MAX:,} more" * (len(left_out) > _NAMED_MAX)
            notes.append(f"Left out: {'; '.join(left_out[:_NAMED_MAX])}{more}.")
        return Status(source="calendar", name=self.name, available=not self._fault, reason=" ".join(notes) or None)

    async def _is_stale(self) -> bool:
        period = _RETRY_S if self._fault else limits.calendar_refresh_seconds
        if self._tried_at is None or not 0 <= self.context.clock.now() - self._tried_at < period:
            return True
        return await self._file_edition() != self._edition

    async def _file_edition(self) -> object:
        return await asyncio.to_thread(loader.edition, self.calendar.location) if self.calendar.is_file else None

    async def _refresh(self) -> None:
        self._tried_at = now = self.context.clock.now()
        self._edition = await self._file_edition()
        try:
            loader.require_libraries()
            text = await loader.text(self.calendar, self.context.web)
            if (digest := ids.derive(text, *span(now))) != self._digest:
                if (agenda := await loader.agenda(self.calendar, text, span(now))) != self.agenda:
                    kept: Any = {"setting": self._setting, "agenda": agenda}
                    await self.context.store.write(lambda tx: tx.set_local(_agenda_key(self.name), kept))
                    self._adopt(agenda)
                self._digest = digest
            self._fault = None
        except Refusal as refusal:
            self._fault = refusal.message
        self._wake.set()

    def _adopt(self, agenda: Agenda | None) -> None:
        self.agenda, self._digest = agenda, ""
        self._reminders.follow(agenda or Agenda(0, [], []), self.context.clock.now())
        self._changed()

    async def _remind(self, now: float) -> None:
        def work(tx: Transaction) -> None:
            for key, entry in due:
                payload = entry.payload | {"calendar": self.name}
                self.context.add(tx, Event(source="calendar", event="reminder", id=key, payload=payload))

        agenda = self.agenda
        if due := self._reminders.due(now):
            await self.context.store.write(work)
        if self.agenda is agenda:  # A new one may hold others that are due. The log knows the repeats.
            self._reminders.settle(now)
