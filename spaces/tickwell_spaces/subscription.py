"""A live query: a snapshot, then what entered, changed in or left its result.

The writer only notes which ids changed. The difference is worked out when the subscriber asks for it, so a slow one
gets fewer, larger updates, and one that never reads costs a bounded set of ids.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from tickwell_spaces.query import Hit, Page, Query


@dataclass(frozen=True)
class Difference:
    added: list[Hit]
    updated: list[Hit]
    removed: list[str]


class Subscription:
    def __init__(
        self, query: Query, ask: Callable[[Collection[str] | None], Awaitable[Page]], backlog_max: int
    ) -> None:
        self.closed: str | None = None
        """Why no more will come."""
        self._ask, self._backlog_max = ask, backlog_max
        self._windowed = query.limit is not None or query.offset > 0
        self._shown: dict[str, int] = {}
        self._changed: set[str] = set()
        self._wake = asyncio.Event()

    def note(self, record_id: str) -> None:
        if self.closed:
            return
        self._wake.set()
        if not self._windowed:
            self._changed.add(record_id)
            if len(self._changed) > self._backlog_max:
                self.close("overflow")

    def close(self, reason: str) -> None:
        self.closed = self.closed or reason
        self._changed.clear()
        self._wake.set()

    async def snapshot(self) -> Page:
        page = await self._ask(None)
        self._shown = {hit.id: hash(hit.doc) for hit in page.hits}
        return page

    async def wait(self) -> None:
        """Return when something may have changed. Safe to cancel."""
        await self._wake.wait()

    async def difference(self) -> Difference | None:
        """What changed since the last call, or None if nothing did."""
        self._wake.clear()
        changed, self._changed = self._changed, set()
        page = await self._ask(None if self._windowed else changed)
        found = {hit.id: hash(hit.doc) for hit in page.hits}
        difference = Difference(
            added=[hit for hit in page.hits if hit.id not in self._shown],
            updated=[hit for hit in page.hits if self._shown.get(hit.id, found[hit.id]) != found[hit.id]],
            removed=sorted((self._shown.keys() if self._windowed else changed & self._shown.keys()) - found.keys()),
        )
        self._shown |= found
        for record_id in difference.removed:
            del self._shown[record_id]
        return difference if difference.added or difference.updated or difference.removed else None
