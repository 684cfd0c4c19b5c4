"""The timetable: when this device must next check each trigger.

It is an index of the trigger records, kept in step by every write to one, in that write's transaction. So a trigger is
armed by the time its write returns, and nothing ever scans them all.

Every device lists every live trigger, and decides whose it is when it falls due. One that is another's then *waits*,
with no time, until its record changes or a device comes or goes.
"""

import math
from typing import NamedTuple

from tickwell.records import settings
from tickwell.records.triggers import exceptions, status, trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.records.triggers.kinds import Cron, Interval, Manual, Once, RecordEvent, SourceEvent
from tickwell_spaces.connection import Sql
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

_SKEW_S = 60

MIGRATIONS = [
    [
        # `started` is the position of the last occurrence that this device began, which no rollup may show yet. `since`
        # is how far a recurring trigger has come.
        """CREATE TABLE timetable (
            space TEXT, id TEXT, due REAL, started TEXT NOT NULL, since REAL NOT NULL,
            PRIMARY KEY (space, id)) WITHOUT ROWID""",
        "CREATE INDEX timetable_by_due ON timetable (due)",
    ],
    # When one that waits had fallen due, so that those which wait together still fire in order.
    ["ALTER TABLE timetable ADD COLUMN was_due REAL"],
    # The triggers that move with the person's zone.
    ["CREATE TABLE followers (space TEXT, id TEXT, PRIMARY KEY (space, id)) WITHOUT ROWID"],
]


class Alarm:
    """The time at which the scheduler must next wake.

    It may be early, which costs one read of the tables, but never late. The writer's thread sets it, and the event loop
    reads it.
    """

    def __init__(self) -> None:
        self.at = -math.inf

    def bring_forward(self, at: float) -> None:
        self.at = min(self.at, at)

    def set(self, *candidates: float | None) -> None:
        self.at = min((at for at in candidates if at is not None), default=math.inf)


class Due(NamedTuple):
    space: str
    id: str
    started: str


class Timetable:
    def __init__(self, device: str) -> None:
        self.device, self.alarm = device, Alarm()

    def note(self, tx: Transaction, dataset: Dataset, record: Record) -> None:
        key = (dataset.space, record.id)
        if record.deleted or trigger.is_spent(record):
            tx.sql.execute("DELETE FROM timetable WHERE space = ? AND id = ?", key)
            if record.deleted:
                tx.sql.execute("DELETE FROM followers WHERE space = ? AND id = ?", key)
        elif isinstance(defined := trigger.definition(record), Invalid):
            self.set(tx.sql, *key, None)
        else:
            due, since = None, 0.0
            if isinstance(defined.when, Once):
                due = defined.when.at
            elif isinstance(defined.when, RecordEvent | SourceEvent | Manual):
                due = None if trigger.has_outlived(record, defined.action.until) else defined.action.until
            else:
                member = self.device if trigger.is_for_all(record) else ""
                since = status.cursor(record, member)
                due = 0 if since > tx.now + _SKEW_S else status.next_due(record, defined, member)
                due = 0 if _note_follower(tx, dataset, record, defined.when) else due
            if (resumes_at := exceptions.resumes_at(record)) is not None:
                due = min(resumes_at, 0 if due == 0 else math.inf)
            may_hand_over = trigger.owner_token(record).holder == self.device != defined.action.owner
            self.set(tx.sql, *key, 0 if may_hand_over else due, since=since)

    def recheck_followers(self, tx: Transaction, dataset: Dataset, _: Record) -> None:
        """After a space's settings have changed: has each trigger that follows the person checked for a new zone."""
        statement = (
            "UPDATE timetable SET due = 0 WHERE (space, id) IN (SELECT space, id FROM followers WHERE space = ?)"
        )
        if tx.sql.execute(statement, (dataset.space,)).rowcount:
            self.alarm.bring_forward(0)

    def set(
        self, sql: Sql, space: str, trigger_id: str, due: float | None, started: str = "", since: float | None = None
    ) -> None:
        sql.execute(
            """INSERT INTO timetable VALUES (?1, ?2, ?3, ?4, coalesce(?5, 0), NULL)
               ON CONFLICT DO UPDATE SET due = ?3, started = max(started, ?4), since = coalesce(?5, since)""",
            (space, trigger_id, due, started, since),
        )
        if due is not None:
            self.alarm.bring_forward(due)

    def take_due(self, sql: Sql, now: float, count: int) -> list[Due]:
        """Takes the most overdue triggers. Each then waits until it is given a time, or its record is written."""
        statement = "SELECT space, id, started FROM timetable WHERE due <= ? ORDER BY due LIMIT ?"
        due = [Due(*row) for row in sql.execute(statement, (now, count))]
        statement = "UPDATE timetable SET was_due = due, due = NULL WHERE space = ? AND id = ?"
        sql.executemany(statement, [each[:2] for each in due])
        return due

    def started(self, sql: Sql, space: str, trigger_id: str) -> str:
        row = sql.execute("SELECT started FROM timetable WHERE space = ? AND id = ?", (space, trigger_id)).fetchone()
        return str(row[0]) if row else ""

    def recheck_future(self, sql: Sql, now: float) -> None:
        """Makes due every trigger that has come further than now, as it may have once the clock is set back."""
        sql.execute("UPDATE timetable SET due = ? WHERE since > ?", (now, now + _SKEW_S))

    def stop_waiting(self, sql: Sql, now: float) -> None:
        sql.execute("UPDATE timetable SET due = min(coalesce(was_due, ?1), ?1) WHERE due IS NULL", (now,))

    def next_due(self, sql: Sql) -> float | None:
        earliest: float | None = sql.execute("SELECT min(due) FROM timetable").fetchone()[0]
        return earliest


def zone_to_move_to(snapshot: Snapshot, space: str, record: Record, when: Cron | Interval) -> str | None:
    """Returns the person's zone, if the trigger follows them and fires in another."""
    if not isinstance(when, Cron) or not when.follows:
        return None
    wanted = settings.of_person(snapshot, space).zone or str(when.pattern.zone)
    return None if wanted == exceptions.zone_name(record, when.pattern) else wanted


def _note_follower(tx: Transaction, dataset: Dataset, record: Record, when: Cron | Interval) -> bool:
    """Lists a trigger that follows the person, and returns whether it has yet to move."""
    if isinstance(when, Cron) and when.follows:
        tx.sql.execute("INSERT OR IGNORE INTO followers VALUES (?, ?)", (dataset.space, record.id))
    return zone_to_move_to(tx, dataset.space, record, when) is not None


def count_due(sql: Sql, now: float) -> int:
    return int(sql.execute("SELECT count(*) FROM timetable WHERE due <= ?", (now,)).fetchone()[0])
