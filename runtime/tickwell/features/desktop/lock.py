"""Keep `conditions.locked` up to date, while there is an event trigger for it to pause."""

import asyncio
import contextlib
import os
import sys

from tickwell import limits
from tickwell.features.desktop import asking, screen
from tickwell.features.desktop.bus import Bus
from tickwell.features.desktop.screen import Screen
from tickwell.features.sources import Source, SourceContext, Status
from tickwell.records import datasets, events
from tickwell.records.triggers import kinds
from tickwell_spaces.transaction import Change

_OPT_OUT = "To run event triggers regardless: `tickwell rota lock off`."
_PAUSES: dict[Screen | None, str] = {
    "locked": "The screen is locked.",
    "unknown": f"This desktop does not say whether its screen is locked, so it counts as locked. {_OPT_OUT}",
}
_NOTES: dict[Screen | None, str] = {
    None: "There is no event trigger to pause, so it is not watched.",
    "none": "This device's user has no desktop open, and so no lock.",
}


class Lock(Source):
    def __init__(self, context: SourceContext) -> None:
        super().__init__(context)
        self._screen: Screen | None = None

    async def prepare(self) -> None:
        if await self.context.store.read(events.has_event_triggers):
            self._show("unknown" if screen.has_display(os.environ) else "none")  # It stands if time runs out.
            async with contextlib.AsyncExitStack() as stack:
                await self._ask(stack)

    async def serve(self) -> None:
        watching = None
        with self.context.woken_by(self._may_matter) as changed:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    changed.clear()
                    if await self.context.store.read(events.has_event_triggers):
                        watching = watching or tasks.create_task(self._watch())
                    else:
                        if watching:
                            watching.cancel()
                        watching = None
                        self._show(None)
                    await changed.wait()

    def statuses(self) -> list[Status]:
        reason = (_PAUSES | _NOTES).get(self._screen)
        return [Status(source="lock", available=self._screen not in ("none", "unknown"), reason=reason)]

    def _may_matter(self, change: Change) -> bool:
        if change.dataset.name != datasets.TRIGGERS:
            return False
        is_event = kinds.named(change.record.fields) == "event"
        return bool(change.record.deleted) if self._screen else is_event

    async def _watch(self) -> None:
        """Each round subscribes before it asks, so no change falls between two."""
        while True:
            async with contextlib.AsyncExitStack() as stack:
                buses = await self._ask(stack)
                is_polled = self._screen == "unknown" or sys.platform == "darwin"
                pause = limits.bus_retry_seconds if is_polled else limits.lock_check_seconds
                timer = asyncio.create_task(self.context.clock.wait(asyncio.Event(), pause))
                news = [timer, *(asyncio.create_task(each.hear()) for each in buses)]
                try:
                    await asyncio.wait(news, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for task in news:
                        task.cancel()
                    await asyncio.gather(*news, return_exceptions=True)

    async def _ask(self, stack: contextlib.AsyncExitStack) -> list[Bus]:
        if sys.platform == "darwin":
            self._show(await asking.on_macos())
            return []
        was_desktop = self._screen not in (None, "none")
        found, buses = await asking.on_linux(stack, was_desktop or screen.has_display(os.environ))
        self._show(found)
        return buses

    def _show(self, found: Screen | None) -> None:
        if _PAUSES.get(found) != _PAUSES.get(self._screen):
            self.context.conditions.locked = _PAUSES.get(found)
        self._screen = found
