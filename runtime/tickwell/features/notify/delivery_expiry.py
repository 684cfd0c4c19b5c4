"""Removes the deliveries that have expired. Other work in the ledger is never touched."""

import math
from typing import NamedTuple, cast

from tickwell.features.notify import notices, targets, watermarks
from tickwell.features.notify.watermarks import Delivery
from tickwell.records import datasets, fleet, settings
from tickwell.runs.work import ledger
from tickwell_spaces import catalog
from tickwell_spaces.record import Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import peers
from tickwell_spaces.transaction import Transaction

_LAST_SEEN_ERROR_S = 300  # When a peer was last seen is stored about once a minute, and clocks differ.


class _Holds(NamedTuple):
    """What keeps a delivery beyond its time."""

    owed_since: dict[str, float]
    """Each owner's oldest open delivery. A watermark cannot pass that, so the owner's later ones wait for it."""
    breakers: set[str]
    """The deliveries about triggers that are still switched off. Only they keep a run by hand from telling again."""
    last_seen: list[float]
    """When each peer left. It may lack the ending of what was under way then, and 0.1.0 reads no watermarks."""


class Expiry:
    """One sweep of one space. It reads the ledger once, in order, a page at a time."""

    def __init__(self, space: str, device: str, before: float, now: float) -> None:
        self._space, self._device, self._before, self._now = space, device, before, now
        self._after: tuple[float, int] = (-math.inf, 0)
        self._holds: _Holds | None = None

    def next_page(self, snapshot: Snapshot, count: int) -> list[Delivery] | None:
        """Returns the expired ones among the next `count` deliveries, or None when there are no more."""
        statement = """SELECT order_key, seq, id FROM records INDEXED BY records_in_order
                       WHERE dataset = (SELECT dataset FROM datasets WHERE (space, object, name) = (?, ?, ?))
                       AND order_key >= ? AND (order_key, seq) > (?, ?) AND order_key < ?
                       AND id = group_key AND json_extract(doc, '$.data.program') = ? ORDER BY order_key, seq LIMIT ?"""
        facts = ledger.dataset(self._space)
        terms = (*facts, self._after[0], *self._after, self._before, targets.DELIVERER, count)
        if not (rows := snapshot.sql.execute(statement, terms).fetchall()):
            return None
        self._after = rows[-1][:2]
        self._holds = holds = self._holds or _holds(snapshot, self._space, self._now)
        found = (watermarks.delivery(self._space, snapshot.get(facts, work_id)) for _, _, work_id in rows)
        return [each for each in found if each and self._is_due(snapshot, each, holds)]

    def expire(self, tx: Transaction, page: list[Delivery]) -> None:
        for latest in {each.owner: each for each in page}.values():
            watermarks.raise_watermark(tx, self._device, latest)
        for each in page:
            watermarks.expire(tx, self._space, each.id)

    def _is_due(self, snapshot: Snapshot, found: Delivery, holds: _Holds) -> bool:
        if found.id in holds.breakers or found.ts >= holds.owed_since.get(found.owner, math.inf):
            return False
        if not (ending := ledger.ending(snapshot, self._space, found.id)):
            return watermarks.is_settled(snapshot, found, self._now)
        ended_at = cast(float, ledger.fact(ending)["ts"])
        first, last = found.ts - _LAST_SEEN_ERROR_S, ended_at + _LAST_SEEN_ERROR_S
        return ended_at < self._before and not any(first <= at <= last for at in holds.last_seen)


def begin(snapshot: Snapshot, device: str, now: float) -> list[Expiry]:
    spaces = [space.id for space in catalog.list_spaces(snapshot)]
    return [Expiry(space, device, now - settings.of_space(snapshot, space).keep_runs_s, now) for space in spaces]


def _holds(snapshot: Snapshot, space: str, now: float) -> _Holds:
    owed_since: dict[str, float] = {}
    for each in watermarks.open_deliveries(snapshot, space):
        if not watermarks.is_settled(snapshot, each, now):
            owed_since[each.owner] = min(each.ts, owed_since.get(each.owner, math.inf))
    triggers, breakers = datasets.on_anchor(space, datasets.TRIGGERS), set()
    for trigger_id in snapshot.ids_where(triggers, "lastStatus", "auto_disabled"):
        breakers.update(
            notices.breaker_deliveries(snapshot, triggers, cast(Record, snapshot.get(triggers, trigger_id)))
        )
    members = fleet.load(snapshot).members
    return _Holds(owed_since, breakers, [at for peer, at in peers.seen_at(snapshot).items() if peer in members])
