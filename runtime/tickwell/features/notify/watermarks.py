"""Remembers that expired deliveries have ended, so that none is sent again.

A device that was away, a backup, or one page of a transfer may hold a delivery's request without its ending. Once the
ending has expired, nothing in the ledger would tell that from a notice that is still owed. So whoever expires one
first raises a *watermark*: every delivery that its owner requested in that space, up to that time, has ended.

Watermarks are account records, so they reach a device with the revocation that could make it a delivery's heir. They
depend on neither a setting nor a second clock.
"""

import math
from typing import Any, NamedTuple

from tickwell import limits
from tickwell.features.notify import targets
from tickwell.runs import tables
from tickwell.runs.tables import WORK
from tickwell.runs.transitions import Transitions
from tickwell.runs.work import ledger
from tickwell.scheduler import open_work
from tickwell_spaces.record import ACCOUNT, Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

WATERMARKS = Dataset(ACCOUNT, "", "settled_deliveries")
"""One record for each space and owner, with a field for each device that has raised it."""


class Delivery(NamedTuple):
    space: str
    id: str
    owner: str
    ts: float
    about: str | None
    """The id of the record that it tells of."""


def delivery(space: str, request: Record | None) -> Delivery | None:
    """Returns the delivery that a fact requests, or None unless `notices` made that request.

    Work that a person gave the same program is theirs.
    """
    fact: Any = ledger.fact(request) if request and not request.deleted else {}
    if fact.get("kind") != ledger.REQUESTED or (data := fact["data"]).get("program") != targets.DELIVERER:
        return None
    if (data["grants"], data["attempts"], data["depth"]) != (["notify"], limits.notify_attempts, 0) or "at" in data:
        return None
    if not isinstance(intent := data["intent"], dict) or not intent.keys() >= {"target", "kind", "about"}:
        return None
    about = intent["about"].get("id") if isinstance(intent["about"], dict) else None
    return Delivery(space, fact["workId"], data["owner"], fact["ts"], about)


def open_deliveries(snapshot: Snapshot, space: str, up_to: float = math.inf) -> list[Delivery]:
    """Returns the deliveries, of any device, that were requested by `up_to` and have no ending here."""
    statement = """SELECT work.id FROM open_work AS work CROSS JOIN records USING (id)
                   WHERE space = ?1 AND json_extract(doc, '$.data.program') = ?4 AND order_key <= ?5
                   AND dataset = (SELECT dataset FROM datasets WHERE (space, object, name) = (?1, ?2, ?3))"""
    facts = ledger.dataset(space)
    found = snapshot.sql.execute(statement, (*facts, targets.DELIVERER, up_to)).fetchall()
    return [each for (work_id,) in found if (each := delivery(space, snapshot.get(facts, work_id)))]


def watermark(snapshot: Snapshot, space: str, owner: str, now: float) -> float:
    """Returns the time up to which an owner's deliveries have all ended.

    A watermark in the future came from a wrong clock, and is ignored.
    """
    record = snapshot.live(WATERMARKS, f"{space} {owner}")
    times = record.fields.values() if record else ()
    return max((ts for ts in times if isinstance(ts, int | float) and ts < now), default=0)


def is_settled(snapshot: Snapshot, found: Delivery, now: float) -> bool:
    return found.ts <= watermark(snapshot, found.space, found.owner, now)


def raise_watermark(tx: Transaction, device: str, found: Delivery) -> None:
    if not is_settled(tx, found, tx.now):
        tx.set(WATERMARKS, f"{found.space} {found.owner}", {device: found.ts})


def expire(tx: Transaction, space: str, work_id: str) -> None:
    """Drop all of a delivery that is under its watermark."""
    for fact in ledger.facts_of(tx, space, work_id):
        tx.expire(ledger.dataset(space), fact.id)
    # The facts of a settlement that lost to an earlier one are tombstones, which belong to no group.
    statement = """DELETE FROM records WHERE id > ?4 || '.' AND id < ?4 || '/'
                   AND dataset = (SELECT dataset FROM datasets WHERE (space, object, name) = (?1, ?2, ?3))"""
    tx.sql.execute(statement, (*ledger.dataset(space), work_id))
    tx.sql.execute("DELETE FROM stumbles WHERE space = ? AND work = ?", (space, work_id))
    open_work.close(tx, space, work_id)


def close_settled(transitions: Transitions, tx: Transaction, dataset: Dataset, record: Record) -> None:
    """Closes the deliveries that a watermark has passed. An old copy of a home may be about to send one."""
    if dataset != WATERMARKS:
        return
    space, _, owner = record.id.partition(" ")
    for found in open_deliveries(tx, space, watermark(tx, space, owner, tx.now)):
        if found.owner != owner:
            continue
        open_work.close(tx, space, found.id)
        if attempts := tables.unended(tx.sql, space, WORK, found.id):
            expire(tx, space, found.id)  # Or the end of the attempt would queue the next.
            transitions.stop(tx, attempts, "This delivery ended long ago.")
