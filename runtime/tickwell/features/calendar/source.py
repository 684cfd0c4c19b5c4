"""The calendars that this device reads."""

import asyncio

from tickwell.features.calendar import calendars
from tickwell.features.calendar.calendars import Calendar
from tickwell.features.calendar.watch import Watch, copy_name
from tickwell.features.sources import Source, SourceContext, Status
from tickwell.records import fleet
from tickwell.records.rota import Appointment
from tickwell_spaces.record import ACCOUNT
from tickwell_spaces.snapshot import Snapshot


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
        await self.context.store.write(lambda tx: tx.set_local(copy_name(name), None))
        del self._watches[name]
        self._publish()

    def _publish(self) -> None:
        agendas = [watch.agenda for watch in self._watches.values() if watch.agenda]
        entries = (entry for agenda in agendas for entry in agenda.entries)
        found = [Appointment(each.start, each.end, each.payload["subject"], each.is_busy) for each in entries]
        self.context.conditions.appointments = found if agendas else None
