"""The timetable: when each trigger that this device should fire is next due.

It is an index of the trigger records, kept in step by every write to one, in that write's transaction. So a trigger is
armed by the time its write returns, and nothing ever scans them all.
"""

from tickwell.records import trigger
from tickwell.records.definition import Action, Invalid
from tickwell.records.trigger import Occurrence
from tickwell.runs import tables
from tickwell.scheduler.alarm import Alarm
from tickwell_spaces import ids
from tickwell_spaces.connection import Sql
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction

MIGRATIONS = [
    [
        "CREATE TABLE timetable (space TEXT, id TEXT, due REAL NOT NULL, PRIMARY KEY (space, id)) WITHOUT ROWID",
        "CREATE INDEX timetable_by_due ON timetable (due)",
    ],
]


def pending(space: str, record: Record, device: str) -> tuple[Occurrence, Action] | None:
    """What this device has yet to fire of a trigger. Late beats lost: a time in the past is still pending."""
    if record.deleted or trigger.is_spent(record) or isinstance(defined := trigger.definition(record), Invalid):
        return None
    when, action = defined
    if not action.enabled or action.autonomy == "manual" or action.owner != device:
        return None
    return Occurrence(space, record.id, trigger.version(record), when.at), action


def run_id(occurrence: Occurrence, device: str) -> str:
    return ids.dated(occurrence.at, "run", occurrence.key, device, 1)


class Timetable:
    def __init__(self, device: str) -> None:
        self.device, self.alarm = device, Alarm()

    def note(self, tx: Transaction, dataset: Dataset, record: Record) -> None:
        found = pending(dataset.space, record, self.device)
        # A run that has begun holds its occurrence, though no rollup says so yet.
        if found and not tables.exists(tx.sql, run_id(found[0], self.device)):
            tx.sql.execute("INSERT OR REPLACE INTO timetable VALUES (?, ?, ?)", (dataset.space, record.id, found[0].at))
            self.alarm.bring_forward(found[0].at)
        else:
            tx.sql.execute("DELETE FROM timetable WHERE space = ? AND id = ?", (dataset.space, record.id))

    def take_due(self, sql: Sql, now: float, count: int) -> list[tuple[str, str]]:
        """Remove and give the (space, id) of the most overdue triggers."""
        due = sql.execute(
            "SELECT space, id FROM timetable WHERE due <= ? ORDER BY due LIMIT ?", (now, count)
        ).fetchall()
        sql.executemany("DELETE FROM timetable WHERE space = ? AND id = ?", due)
        return due

    def next_due(self, sql: Sql) -> float | None:
        earliest: float | None = sql.execute("SELECT min(due) FROM timetable").fetchone()[0]
        return earliest
