"""The inbox: new records that an event trigger may want, and requests to run a trigger now.

A record enters it in the transaction that first brings it to this device, so no crash loses or repeats an event. Only a
running device listens, which is why joining or restoring fires nothing.

Every device keeps each entry for a minute, even if the trigger is another's. If the trigger passes to it meanwhile, by
a handover or a failover, no event falls between the two.
"""

import math
from typing import NamedTuple, cast

from tickwell.records import datasets, events
from tickwell.records.triggers import trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.records.triggers.kinds import RecordEvent
from tickwell.scheduler.timetable import Alarm
from tickwell_spaces import values
from tickwell_spaces.connection import Sql
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.record import Dataset, Record, stamp_time
from tickwell_spaces.transaction import Transaction

MIGRATIONS = [
    [
        """CREATE TABLE listeners (
            space TEXT, trigger TEXT, object TEXT NOT NULL, dataset TEXT NOT NULL,
            version TEXT NOT NULL, armed_at REAL NOT NULL, PRIMARY KEY (space, trigger)) WITHOUT ROWID""",
        "CREATE INDEX listeners_by_dataset ON listeners (space, object, dataset)",
        # `due` is 0 until an entry is first handled, then the time that it is kept until; infinite while it is held.
        """CREATE TABLE inbox (
            entry INTEGER PRIMARY KEY, due REAL NOT NULL, heard_at REAL NOT NULL,
            space TEXT NOT NULL, trigger TEXT NOT NULL, version TEXT, id TEXT NOT NULL, created_at REAL NOT NULL,
            doc TEXT NOT NULL, origin TEXT NOT NULL)""",
        "CREATE INDEX inbox_by_due ON inbox (due)",
        "CREATE INDEX inbox_by_trigger ON inbox (space, trigger, due)",
    ],
    ["ALTER TABLE inbox ADD COLUMN written_here INTEGER NOT NULL DEFAULT 0"],
]

_KEPT_S = 60


class InboxEntry(NamedTuple):
    entry: int
    heard_at: float
    space: str
    trigger: str
    version: str | None
    """The version of the trigger. None for a request to run now."""
    id: str
    created_at: float
    doc: str
    origin: str
    written_here: bool
    """Whether the record was written here, and the entry not yet put off.

    If so, no other device can have dealt with it.
    """


class Inbox:
    """Fills the inbox. It is the store's creation listener, and its hook keeps the index of event triggers."""

    def __init__(self, device: str, alarm: Alarm) -> None:
        self._device, self._alarm = device, alarm
        self._watched: set[str] | None = None

    def watches(self, tx: Transaction, dataset_name: str) -> bool:
        return dataset_name in self._datasets(tx)

    def follow_trigger(self, tx: Transaction, dataset: Dataset, record: Record) -> None:
        key = (dataset.space, record.id)
        defined = None if record.deleted or trigger.is_once(record) else trigger.definition(record)
        if defined and not isinstance(defined, Invalid) and isinstance(when := defined.when, RecordEvent):
            row = (*key, when.object_id, when.dataset, trigger.version(record), trigger.armed_at(record))
            tx.sql.execute("INSERT OR REPLACE INTO listeners VALUES (?, ?, ?, ?, ?, ?)", row)
            self._datasets(tx).add(when.dataset)
        elif record.deleted or trigger.arming(record):
            tx.sql.execute("DELETE FROM listeners WHERE space = ? AND trigger = ?", key)
        if record.deleted or trigger.owner_token(record).holder in (self._device, trigger.BY_LEASE):
            statement = "UPDATE inbox SET due = 0 WHERE space = ? AND trigger = ? AND due > 0"
            if tx.sql.execute(statement, key).rowcount:
                self._alarm.bring_forward(0)

    def on_created(self, tx: Transaction, dataset: Dataset, record: Record, written_here: bool) -> None:
        created_at = stamp_time(min(record.stamps.values()))
        if dataset == datasets.on_anchor(dataset.space, datasets.RUN_REQUESTS):
            listeners: list[tuple[object, str | None]] = [(record.fields.get("triggerId"), None)]
        else:
            # What is written here comes after every trigger that is known here, whatever the clocks say.
            statement = """SELECT trigger, version FROM listeners
                           WHERE space = ? AND object = ? AND dataset = ? AND (? OR armed_at <= ?)"""
            listeners = tx.sql.execute(statement, (*dataset, written_here, created_at)).fetchall()
        if dataset == datasets.on_anchor(dataset.space, datasets.EVENTS):
            listeners += _rules(tx, dataset.space, record, None if written_here else created_at)
        if listeners:
            doc = values.dump({"id": record.id, **tx.layout.shape(dataset.name).view(record)})
            event = (record.id, created_at, doc, values.dump(record.fields.get(ORIGIN) or {}), written_here)
            rows = [(tx.now, dataset.space, *listener, *event) for listener in listeners]
            tx.sql.executemany("INSERT INTO inbox VALUES (NULL, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            self._alarm.bring_forward(0)

    def _datasets(self, tx: Transaction) -> set[str]:
        """The names of the datasets that any trigger has listened to since the store opened."""
        if self._watched is None:
            listened_to = (name for (name,) in tx.sql.execute("SELECT DISTINCT dataset FROM listeners"))
            self._watched = {datasets.RUN_REQUESTS, datasets.EVENTS, *listened_to}
        return self._watched


def _rules(tx: Transaction, space: str, event: Record, created_at: float | None) -> list[tuple[object, str | None]]:
    found = (tx.live(datasets.on_anchor(space, datasets.TRIGGERS), rule) for rule in events.matched(event))
    armed = (rule for rule in found if rule and (created_at is None or trigger.armed_at(rule) <= created_at))
    return [(rule.id, trigger.version(rule)) for rule in armed]


def due(sql: Sql, now: float, count: int) -> list[InboxEntry]:
    statement = """SELECT entry, heard_at, space, trigger, version, id, created_at, doc, origin, written_here FROM inbox
                   WHERE due <= ? ORDER BY due, entry LIMIT ?"""
    return [InboxEntry(*row) for row in sql.execute(statement, (now, count))]


def keep(sql: Sql, entry: InboxEntry, now: float) -> None:
    """Keeps an entry to be handled again, or drops it if its time is up."""
    if 0 <= now - entry.heard_at < _KEPT_S:
        put_off(sql, entry, entry.heard_at + _KEPT_S)
    else:
        drop(sql, entry)


def put_off(sql: Sql, entry: InboxEntry, until: float) -> None:
    sql.execute("UPDATE inbox SET due = ?, written_here = 0 WHERE entry = ?", (until, entry.entry))


def drop(sql: Sql, entry: InboxEntry) -> None:
    sql.execute("DELETE FROM inbox WHERE entry = ?", (entry.entry,))


def has_fresh(sql: Sql, space: str, trigger_id: str) -> bool:
    statement = "SELECT 1 FROM inbox WHERE space = ? AND trigger = ? AND due IN (0, ?)"
    return sql.execute(statement, (space, trigger_id, math.inf)).fetchone() is not None


def count_fresh(sql: Sql) -> int:
    return int(sql.execute("SELECT count(*) FROM inbox WHERE due IN (0, ?)", (math.inf,)).fetchone()[0])


def stop_waiting(sql: Sql) -> None:
    sql.execute("UPDATE inbox SET due = 0 WHERE due > 0")


def next_due(sql: Sql) -> float | None:
    return cast(float | None, sql.execute("SELECT min(due) FROM inbox").fetchone()[0])
