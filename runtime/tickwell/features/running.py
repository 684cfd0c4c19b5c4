"""Run a device's sources. One that fails takes nothing else with it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from tickwell import limits
from tickwell.features.calendar.source import Calendars
from tickwell.features.desktop.lock import Lock
from tickwell.features.desktop.notifications import Notifications
from tickwell.features.mail.source import Mailboxes
from tickwell.features.sources import Source, SourceContext
from tickwell_spaces.supervisor import Supervisor

KINDS: list[type[Source]] = [Mailboxes, Calendars, Notifications, Lock]


@contextlib.asynccontextmanager
async def running(
    context: SourceContext, kinds: Sequence[type[Source]], supervisor: Supervisor
) -> AsyncIterator[list[Source]]:
    sources = [kind(context) for kind in kinds]
    await asyncio.gather(*map(_prepare, sources))
    tasks = [asyncio.create_task(supervisor.keep(f"watching {type(each).__name__}", each.serve)) for each in sources]
    try:
        yield sources
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _prepare(source: Source) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(limits.source_start_seconds):
            await source.prepare()
