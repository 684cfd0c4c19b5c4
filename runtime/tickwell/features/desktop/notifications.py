"""Desktop notifications, overheard on the session bus. A monitor shows none and holds none up."""

import asyncio
import sys

from tickwell import limits
from tickwell.features.desktop import bus
from tickwell.features.desktop.toasts import Sieve, Toast
from tickwell.features.sources import Source, SourceContext, Status
from tickwell.records import datasets, events
from tickwell.records.events import Event
from tickwell.records.triggers import kinds
from tickwell_spaces.transaction import Change

_SOURCE = "notifications"
_CALLS = [
    "type='method_call',interface='org.freedesktop.Notifications',member='Notify'",
    "type='method_call',interface='org.gtk.Notifications',member='AddNotification'",
]
_NO_BUS = "There is no session bus. Run the device in a desktop session, or as a systemd user service."


class Notifications(Source):
    def __init__(self, context: SourceContext) -> None:
        super().__init__(context)
        self._sieve, self._held = Sieve(), asyncio.Event()
        self._listening: asyncio.Task[None] | None = None
        self._fault: str | None = None

    async def serve(self) -> None:
        store, space = self.context.store, self.context.space
        with self.context.woken_by(self._may_matter) as changed:
            async with asyncio.TaskGroup() as tasks:
                self._listening = None
                while True:
                    changed.clear()
                    if await store.read(lambda snapshot: events.listened_to(snapshot, space, _SOURCE)):
                        self._listening = self._listening or tasks.create_task(self._listen())
                    elif self._listening:
                        self._listening.cancel()
                        self._listening = None
                    await changed.wait()

    def statuses(self) -> list[Status]:
        if sys.platform != "linux":
            fault: str | None = "Desktop notifications can be read only on Linux, from D-Bus."
        else:
            fault = self._fault if self._listening else None if bus.session_address() else _NO_BUS
        note = None if self._listening else "No rule listens, so none is read."
        if self._sieve.echoes:
            note = f"{self._sieve.echoes:,} were dropped as a rule's echo. Send those with the app name tickwell."
        if self._sieve.dropped:
            note = f"{self._sieve.dropped:,} were dropped, as over {limits.toasts_per_minute_max} came in a minute."
        return [Status(source=_SOURCE, available=not fault, reason=fault or note)]

    def _may_matter(self, change: Change) -> bool:
        if change.dataset.name != datasets.TRIGGERS:
            return False
        spec = change.record.fields.get("spec")
        source = str(spec.get("source")) if isinstance(spec, dict) else ""
        return bool(self._listening) or kinds.source_and_event(source, "")[0] == _SOURCE

    async def _listen(self) -> None:
        self._sieve, self._fault = Sieve(), "It is connecting to the session bus."
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._give_settled())
            while True:
                try:
                    if address := bus.session_address():
                        await self._monitor(address)
                    self._fault = _NO_BUS
                except bus.Lost:
                    self._fault = "The session bus does not answer. It is tried again every few seconds."
                except bus.Refused as refused:
                    self._fault = (
                        f"The session bus lets no monitor in ({refused}). Run the device as the desktop's user."
                    )
                await self.context.clock.wait(asyncio.Event(), limits.bus_retry_seconds)

    async def _monitor(self, address: str) -> None:
        async with bus.connect(address) as session:
            await session.call(*bus.DAEMON, "org.freedesktop.DBus.Monitoring.BecomeMonitor", "asu", _CALLS, 0)
            self._fault = None
            while True:
                heard = await session.hear()
                await self._emit(self._sieve.take(heard, self.context.clock.monotonic()))
                self._held.set()

    async def _give_settled(self) -> None:
        clock = self.context.clock
        while True:
            self._held.clear()
            await self._emit(self._sieve.settled(clock.monotonic()))
            at = self._sieve.next_at
            await (self._held.wait() if at is None else clock.wait(self._held, at - clock.monotonic()))

    async def _emit(self, toasts: list[Toast]) -> None:
        for toast in toasts:
            await self.context.emit(Event(source=_SOURCE, event="toast", payload=toast.payload))
