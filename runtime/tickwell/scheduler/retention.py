"""Expire runs, journals, events, audit entries, deliveries and agents' messages, on each device, without tombstones.

Age is measured against `sweep_time`, not the clock itself. So a clock that reads 2098 for an afternoon erases nothing.
"""

import asyncio
import math
from functools import partial
from typing import Protocol, TypeVar, cast

from tickwell.features.agent import chat_expiry
from tickwell.features.notify import delivery_expiry
from tickwell.records import datasets, settings
from tickwell.runs import receipts, tables
from tickwell.runs.execution import RunContext, write_with_retry
from tickwell.scheduler import shrinking, sweep_time
from tickwell_spaces import catalog, chat
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

T = TypeVar("T")

KEPT_FOR = {
    datasets.TRIGGER_RUNS: "keep_runs_s",
    datasets.OTHER_RUNS: "keep_runs_s",
    datasets.EVENTS: "keep_events_s",
    datasets.RUN_REQUESTS: "keep_events_s",
    datasets.APPROVALS: "keep_audit_s",
    datasets.AUDIT: "keep_audit_s",
}

_LOOK_S, _EVERY_S = 60, 3_600
_BATCH = 200  # Each is one transaction, which a reminder may have to wait for.
_PAGE = 50  # The same, for deliveries, which are several records each, and for messages.


class _Expiry(Protocol[T]):
    def next_page(self, snapshot: Snapshot, count: int) -> list[T] | None: ...

    def expire(self, tx: Transaction, page: list[T]) -> None: ...


def horizon(snapshot: Snapshot, space: str, dataset_name: str, now: float) -> float:
    """What ended before this has expired."""
    kept_s: float = getattr(settings.of_space(snapshot, space), KEPT_FOR[dataset_name])
    return sweep_time.believed(snapshot, now) - kept_s


def reject_expired(tx: Transaction, dataset: Dataset, record: Record) -> None:
    """A peer that has been off for long still holds what has expired here."""
    # This spares most records a look at the settings.
    is_old = _ended_at(record) < sweep_time.believed(tx, tx.now) - settings.KEPT_MIN_S
    if is_old and _ended_at(record) < horizon(tx, dataset.space, dataset.name, tx.now):
        _expire(tx, dataset, [record.id])


async def serve(context: RunContext) -> None:
    """Sweep a minute after the start, and then hourly by the wall clock, since timers stand still in a suspend."""
    never, last = asyncio.Event(), -math.inf
    while True:
        await context.clock.wait(never, _LOOK_S)
        if abs(context.clock.now() - last) >= _EVERY_S:
            last = context.clock.now()
            await sweep(context)


async def sweep(context: RunContext) -> None:
    store = context.store
    now = await write_with_retry(context, sweep_time.advance)
    for space in await store.read(catalog.list_spaces):
        await _sweep_space(context, space.id, now)
    for dataset in await store.read(partial(Snapshot.datasets, name=chat.MESSAGES)):
        await _sweep_pages(context, chat_expiry.Expiry(dataset, now))
    if await store.read(lambda snapshot: tables.unused_sources(snapshot.sql)):  # Spares the writer a scan of all runs.
        await write_with_retry(context, lambda tx: tables.forget_unused_sources(tx.sql))
    await shrinking.shrink(store)


async def _sweep_space(context: RunContext, space: str, now: float) -> None:
    store = context.store
    for dataset in (datasets.on_anchor(space, name) for name in KEPT_FOR):
        while expired := await store.read(partial(_expired, dataset, now)):
            await write_with_retry(context, partial(_expire, dataset=dataset, record_ids=expired))
    kept = await store.read(partial(settings.of_space, space=space))
    while await write_with_retry(context, partial(_forget_journals, space, now - kept.keep_journals_s)):
        continue
    await _sweep_pages(context, delivery_expiry.Expiry(space, context.device, now - kept.keep_runs_s, now))


async def _sweep_pages(context: RunContext, expiry: _Expiry[T]) -> None:
    while (page := await context.store.read(partial(expiry.next_page, count=_PAGE))) is not None:
        if page:
            await write_with_retry(context, partial(expiry.expire, page=page))


def begin(tx: Transaction) -> None:
    """Note the time on a new home, so that even its first jump is seen."""
    sweep_time.begin(tx)


def _expired(dataset: Dataset, now: float, snapshot: Snapshot) -> list[str]:
    before, found = horizon(snapshot, dataset.space, dataset.name, now), []
    for record in snapshot.earlier_than(dataset, before):
        if _ended_at(record) < before:
            found.append(record.id)
        if len(found) == _BATCH:
            break
    return found


def _expire(tx: Transaction, dataset: Dataset, record_ids: list[str]) -> None:
    for record_id in record_ids:
        tx.expire(dataset, record_id)
        tables.forget(tx.sql, record_id)


def _forget_journals(space: str, before: float, tx: Transaction) -> int:
    run_ids = tables.ended_before(tx.sql, space, before, _BATCH)
    for run_id in run_ids:
        tables.forget(tx.sql, run_id)
    return len(run_ids)


def _ended_at(record: Record) -> float:
    if record.deleted or record.fields.get("status") in receipts.UNENDED:
        return math.inf
    fields = record.fields  # An approval with no outcome ends when its time is up.
    return cast(float, fields.get("endedAt") or fields.get("expiresAt") or fields.get("ts") or math.inf)
