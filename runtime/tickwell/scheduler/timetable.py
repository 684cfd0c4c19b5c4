"""The timetable: when this device must next look at each trigger.

It is an index of the trigger records, kept in step by every write to one, in that write's transaction. So a trigger is
armed by the time its write returns, and nothing ever scans them all.

Every device lists every live trigger, and decides whose it is when it falls due. One that is another's then *waits*,
with no time, until its record changes or a device comes or goes.
"""

from tickwell.records import trigger
from tickwell.records.definition import Definition, Invalid
from tickwell.records.fleet import EACH_OF
from tickwell.records.trigger import Occurrence
from tickwell.scheduler.alarm import Alarm
from tickwell_spaces.connection import Sql
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction

MIGRATIONS = [
    [
        # `started` is the position of the last occurrence that this device began, which no rollup may show yet.
        """CREATE TABLE timetable (
            space TEXT, id TEXT, due REAL, started TEXT NOT NULL DEFAULT '', PRIMARY KEY (space, id)) WITHOUT ROWID""",
        "CREATE INDEX timetable_by_due ON timetable (due)",
    ],
]


def upcoming(space: str, record: Record, defined: Definition, device: str, started: str) -> Occurrence | None:
    """The occurrence that has no rollup, and that this device has not begun. Late beats lost: it may be overdue."""
    action = defined.action
    if not action.enabled or action.autonomy == "manual":
        return None
    member = device if action.owner.startswith(EACH_OF) else ""
    occurrence = Occurrence(space, record.id, trigger.version(record), defined.when.at, member)
    ran = trigger.member_rollups(record)
    if (member in ran if member else ran) or occurrence.position <= started:
        return None
    return occurrence


class Timetable:
    def __init__(self, device: str) -> None:
        self.device, self.alarm = device, Alarm()

    def note(self, tx: Transaction, dataset: Dataset, record: Record) -> None:
        key = (dataset.space, record.id)
        if record.deleted or trigger.is_spent(record):
            tx.sql.execute("DELETE FROM timetable WHERE space = ? AND id = ?", key)
        elif isinstance(defined := trigger.definition(record), Invalid):
            self.set(tx.sql, *key, None)
        else:
            may_hand_over = trigger.baton(record).holder == self.device != defined.action.owner
            self.set(tx.sql, *key, 0 if may_hand_over else defined.when.at)

    def set(self, sql: Sql, space: str, trigger_id: str, due: float | None, started: str = "") -> None:
        sql.execute(
            """INSERT INTO timetable VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT DO UPDATE SET due = ?3, started = max(started, ?4)""",
            (space, trigger_id, due, started),
        )
        if due is not None:
            self.alarm.bring_forward(due)

    def due(self, sql: Sql, now: float, count: int) -> list[tuple[str, str, str]]:
        """The (space, id, started) of the most overdue triggers."""
        statement = "SELECT space, id, started FROM timetable WHERE due <= ? ORDER BY due LIMIT ?"
        return sql.execute(statement, (now, count)).fetchall()

    def stop_waiting(self, sql: Sql, now: float) -> None:
        sql.execute("UPDATE timetable SET due = ? WHERE due IS NULL", (now,))

    def next_due(self, sql: Sql) -> float | None:
        earliest: float | None = sql.execute("SELECT min(due) FROM timetable").fetchone()[0]
        return earliest
