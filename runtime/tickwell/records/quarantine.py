"""What this device's scheduler could not handle, and has set aside so that the rest can go on. It does not sync."""

from typing import NamedTuple, cast

from tickwell_spaces.connection import Sql

MIGRATIONS = [
    [
        """CREATE TABLE quarantine (
            space TEXT, id TEXT, kind TEXT, error TEXT NOT NULL, until REAL NOT NULL,
            PRIMARY KEY (space, id, kind)) WITHOUT ROWID"""
    ],
]

TRIGGER = "trigger"


class Entry(NamedTuple):
    space: str
    id: str
    kind: str
    """What `id` names: a trigger, a run, a piece of work or a message."""
    error: str
    """The exception's type."""
    until: float
    """When it is forgotten, unless it has failed again."""


def add(sql: Sql, entry: Entry) -> bool:
    """Adds or renews an entry. Returns whether it is new."""
    known = sql.execute("DELETE FROM quarantine WHERE space = ? AND id = ? AND kind = ?", entry[:3]).rowcount
    sql.execute("INSERT INTO quarantine VALUES (?, ?, ?, ?, ?)", entry)
    return not known


def entries(sql: Sql) -> list[Entry]:
    return [Entry(*row) for row in sql.execute("SELECT * FROM quarantine")]


def triggers(sql: Sql) -> dict[tuple[str, str], str]:
    """Returns the error of each quarantined trigger, by its space and id."""
    return {(entry.space, entry.id): entry.error for entry in entries(sql) if entry.kind == TRIGGER}


def release(sql: Sql, now: float) -> float | None:
    """Forgets the entries whose time is up. Returns when the next one's is."""
    sql.execute("DELETE FROM quarantine WHERE until <= ?", (now,))
    return cast(float | None, sql.execute("SELECT min(until) FROM quarantine").fetchone()[0])
