"""Run a device's sources. One that fails takes nothing else with it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from tickwell import limits
from tickwell.sources.calendar.source import Calendars
from tickwell.sources.desktop.lock import Lock
from tickwell.sources.desktop.notifications import Notifications
from tickwell.sources.mail.source import Mailboxes
from tickwell.sources.source import Outlet, Source
from tickwell_spaces.logs import log_bug

KINDS: list[type[Source]] = [Mailboxes, Calendars, Notifications, Lock]

_RESTART_S = 60


@contextlib.asynccontextmanager
async def running(outlet: Outlet, kinds: Sequence[type[Source]]) -> AsyncIterator[list[Source]]:
    sources = [kind(outlet) for kind in kinds]
    await asyncio.gather(*map(_prepare, sources))
    tasks = [asyncio.create_task(_serve(source)) for source in sources]
    try:
        yield sources
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _prepare(source: Source) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(limits.catch_up_seconds):
            await source.prepare()


async def _serve(source: Source) -> None:
    while True:
        try:
            return await source.serve()
        except Exception as error:
            log_bug(f"watching {type(source).__name__}", error)
            await source.outlet.clock.wait(asyncio.Event(), _RESTART_S)
