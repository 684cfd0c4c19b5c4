"""Occurrences and pieces of work that any of several devices may run.

Each of those devices keeps a row until it starts the run itself, or sees that another has finished it. So if the device
that won it vanishes, the others still have all that they need to run it again.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

from tickwell.records import datasets
from tickwell.records.triggers import trigger
from tickwell.records.triggers.trigger import Occurrence
from tickwell.runs import tables
from tickwell.runs.receipts import Receipt
from tickwell.runs.run import RunSpec
from tickwell.runs.tables import WORK
from tickwell_spaces.connection import Sql
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction

MIGRATIONS = [
    [
        """CREATE TABLE contests (
            key TEXT PRIMARY KEY, space TEXT NOT NULL, trigger TEXT NOT NULL, due REAL NOT NULL, since REAL NOT NULL,
            holder TEXT, lapsed TEXT, ranking TEXT NOT NULL, ordered BLOB NOT NULL)""",
        "CREATE INDEX contests_by_due ON contests (due)",
        "CREATE INDEX contests_by_trigger ON contests (space, trigger)",
    ],
]


class PendingLease(NamedTuple):
    spec: RunSpec
    ranking: Sequence[str]
    """The devices that may run it, first choice first."""
    since: float
    """When it fell due, or last gained or lost a holder."""
    holder: str | None = None
    lapsed: str | None = None
    """A holder that has vanished."""


def put(sql: Sql, lease: PendingLease, due: float) -> None:
    spec = lease.spec
    head = (spec.key, spec.space, spec.occurrence.trigger if spec.occurrence else WORK, due, lease.since)
    rest = (lease.holder, lease.lapsed, " ".join(lease.ranking), tables.pack_spec(spec))
    sql.execute("INSERT OR REPLACE INTO contests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*head, *rest))


def get(sql: Sql, key: str) -> PendingLease | None:
    row = sql.execute("SELECT ordered, ranking, since, holder, lapsed FROM contests WHERE key = ?", (key,)).fetchone()
    return PendingLease(tables.unpack_spec(row[0]), row[1].split(), *row[2:]) if row else None


def drop(sql: Sql, key: str) -> None:
    sql.execute("DELETE FROM contests WHERE key = ?", (key,))


def due(sql: Sql, now: float, count: int) -> list[str]:
    return [key for (key,) in sql.execute("SELECT key FROM contests WHERE due <= ? ORDER BY due LIMIT ?", (now, count))]


def without_holder(sql: Sql, space: str, trigger: str) -> list[PendingLease]:
    """Returns a trigger's leases that no device has ever held."""
    statement = "SELECT key FROM contests WHERE space = ? AND trigger = ? AND holder IS NULL AND lapsed IS NULL"
    return [lease for (key,) in sql.execute(statement, (space, trigger)).fetchall() if (lease := get(sql, key))]


def put_off(sql: Sql, key: str, until: float) -> tuple[str, str]:
    """Postpones a pending lease. Returns its space and its trigger."""
    statement = "UPDATE contests SET due = ? WHERE key = ? RETURNING space, trigger"
    return cast(tuple[str, str], sql.execute(statement, (until, key)).fetchall()[0])


def hasten(sql: Sql, key: str, by: float) -> None:
    sql.execute("UPDATE contests SET due = min(due, ?1), since = min(since, ?1) WHERE key = ?2", (by, key))


def stop_waiting(sql: Sql, now: float) -> None:
    sql.execute("UPDATE contests SET due = ?1 WHERE due > ?1 AND since <= ?1", (now,))


def count(sql: Sql) -> int:
    return int(sql.execute("SELECT count(*) FROM contests").fetchone()[0])


def next_due(sql: Sql) -> float | None:
    return cast(float | None, sql.execute("SELECT min(due) FROM contests").fetchone()[0])


def is_owed(record: Record, occurrence: Occurrence) -> bool:
    """Whether the occurrence is a once that has left no mark on its trigger.

    Then no run's record drops its lease: that run was lost with its device, and the reminder must still fire.
    """
    is_unfired = trigger.is_once(record) and not trigger.is_spent(record) and not trigger.member_rollups(record)
    return is_unfired and not occurrence.by_hand


def follow_trigger(tx: Transaction, _: Dataset, record: Record) -> None:
    """Drops the pending lease of a once whose run has ended."""
    if trigger.is_spent(record) and (last := trigger.current(record)) and last.ended:
        drop(tx.sql, last.key)


def follow_receipt(tx: Transaction, dataset: Dataset, record: Record) -> None:
    """Notes the holder that a receipt names, and drops the pending lease when the run ends.

    This is the store's hook for receipts. The lease of durable work is dropped by its ledger instead.
    """
    receipt = Receipt(dataset, record)
    if not (key := receipt.lease) or receipt.has_lapsed or not (lease := get(tx.sql, key)):
        return
    if (occurrence := lease.spec.occurrence) and receipt.has_ended:
        fired = tx.live(dataset._replace(name=datasets.TRIGGERS), occurrence.trigger)
        if not (fired and is_owed(fired, occurrence)):
            drop(tx.sql, key)
            return
    tx.sql.execute("UPDATE contests SET holder = ?1 WHERE key = ?2 AND lapsed IS NOT ?1", (receipt.device, key))
