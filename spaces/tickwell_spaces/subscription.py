"""A live query: a snapshot, then what entered, changed in or left its result.

The writer only notes which ids changed. The difference is worked out when the subscriber asks for it, so a slow one
gets fewer, larger updates, and one that never reads costs a bounded set of ids.
"""

import asyncio
import struct
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, cast

from tickwell_spaces import values
from tickwell_spaces.query import Hit, Page, Query

Throttle: TypeAlias = Callable[[Callable[[int | None], Awaitable[Page]]], Awaitable[Page]]
"""Decides when a query runs, and gives it a bound on its result's bytes, or None for the store's."""

_CHANGED_ID_BYTES = 100  # About, with its place in a set.

_ENTRY = struct.Struct("qq")  # The hashes of a record's id and of its JSON.
_HASH = struct.Struct("q")
_BUCKETS = 256


class Fingerprints:
    """Remembers which records a subscriber was shown, and in what state, in 16 bytes for each.

    A dict of the same would take eight times as much, for every subscription to a large dataset.
    """

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self.size_bytes = 0

    def add(self, record_id: str, doc: str) -> None:
        """Remembers a record, whose id must not be here already."""
        self._buckets[hash(record_id) % _BUCKETS] += _ENTRY.pack(hash(record_id), hash(doc))
        self.size_bytes += _ENTRY.size

    def pop(self, record_id: str) -> int | None:
        """Forgets a record. Returns the hash of its JSON, or None if it was not here."""
        bucket = self._buckets[hash(record_id) % _BUCKETS]
        if (at := bucket.find(_HASH.pack(hash(record_id)))) < 0:
            return None
        shown: int = _ENTRY.unpack_from(bucket, at)[1]
        del bucket[at : at + _ENTRY.size]
        self.size_bytes -= _ENTRY.size
        return shown


def _unthrottled(run_query: Callable[[int | None], Awaitable[Page]]) -> Awaitable[Page]:
    return run_query(None)


@dataclass(frozen=True)
class Difference:
    added: list[Hit]
    updated: list[Hit]
    removed: list[str]


class Subscription:
    def __init__(
        self, query: Query, run_query: Callable[[Collection[str] | None, int | None], Awaitable[Page]], backlog_max: int
    ) -> None:
        self.closed: str | None = None
        """Why the subscription has ended, or None while it is open."""
        self._run_query, self._backlog_max = run_query, backlog_max
        self._windowed = query.limit is not None or query.offset > 0
        self._shown = Fingerprints()
        self._window = "[]"
        """The ids that were last shown, as JSON, if the query has a limit or an offset."""
        self._changed: set[str] = set()
        self._wake = asyncio.Event()

    def size_bytes(self) -> int:
        """Returns about how much memory the subscription keeps."""
        return self._shown.size_bytes + len(self._window) + _CHANGED_ID_BYTES * len(self._changed)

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

    async def snapshot(self, throttle: Throttle = _unthrottled) -> Page:
        page = await throttle(partial(self._run_query, None))
        self._remember_shown(page)
        return page

    async def wait(self) -> None:
        """Waits until something may have changed. It is safe to cancel."""
        await self._wake.wait()

    async def difference(self, throttle: Throttle = _unthrottled) -> Difference | None:
        """Returns what changed since the last call, or None if nothing did."""
        self._wake.clear()
        changed, self._changed = self._changed, set()
        page = await throttle(partial(self._run_query, None if self._windowed else changed))
        added, updated = [], []
        for hit in page.hits:
            if (shown := self._shown.pop(hit.id)) is None:
                added.append(hit)
            elif shown != hash(hit.doc):
                updated.append(hit)
        unseen = set(cast(list[str], values.load(self._window))) if self._windowed else changed
        unseen.difference_update(hit.id for hit in page.hits)
        removed = sorted(record_id for record_id in unseen if self._shown.pop(record_id) is not None)
        self._remember_shown(page)
        return Difference(added, updated, removed) if added or updated or removed else None

    def _remember_shown(self, page: Page) -> None:
        for hit in page.hits:
            self._shown.add(hit.id, hit.doc)
        if self._windowed:
            self._window = values.dump([hit.id for hit in page.hits])
