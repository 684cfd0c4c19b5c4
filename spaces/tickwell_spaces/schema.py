"""Defines the tables, and migrates any earlier version of them to this one.

Each part of the program that owns tables has its own version, in `versions`. A released step is never edited.
"""

from collections.abc import Mapping, Sequence

from tickwell_spaces.connection import Sql
from tickwell_spaces.errors import Refusal

MIGRATIONS = [
    [
        "CREATE TABLE local (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
        """CREATE TABLE datasets (
            dataset INTEGER PRIMARY KEY,
            space TEXT NOT NULL, object TEXT NOT NULL, name TEXT NOT NULL,
            UNIQUE (space, object, name))""",
        # A writer id names one start of a process. `covered` is the version vector: each of its changes up to this
        # counter is here. `last_seq` is set for this home's own writers.
        "CREATE TABLE writers (writer INTEGER PRIMARY KEY, covered INTEGER NOT NULL, last_seq INTEGER)",
        # `seq` orders changes on this device. (`writer`, `counter`) names the change on every device.
        # Only `deleted` and the keys are ever null. To declare so would make SQLite copy the pages of each write.
        """CREATE TABLE records (
            seq INTEGER PRIMARY KEY,
            dataset INTEGER, id TEXT, deleted TEXT,
            writer INTEGER, counter INTEGER,
            group_key, order_key,
            doc TEXT, state BLOB)""",
        "CREATE UNIQUE INDEX records_by_id ON records (dataset, id)",
        "CREATE INDEX records_in_order ON records (dataset, order_key) WHERE order_key IS NOT NULL",
        "CREATE INDEX records_in_group ON records (dataset, group_key, order_key) WHERE group_key IS NOT NULL",
        # The mark is how far this store has the peer's rows; `confirmed_seq`, how far the peer has this store's.
        """CREATE TABLE peers (
            peer TEXT PRIMARY KEY, mark_writer INTEGER NOT NULL DEFAULT 0, mark_seq INTEGER NOT NULL DEFAULT 0,
            confirmed_seq INTEGER, seen_at REAL, address TEXT) WITHOUT ROWID""",
        "CREATE TABLE relay (only INTEGER PRIMARY KEY CHECK (only = 0), place BLOB NOT NULL)",
    ],
]


def stored_versions(sql: Sql) -> dict[str, int]:
    if not sql.execute("SELECT 1 FROM sqlite_schema WHERE name = 'versions'").fetchone():
        return {}
    return dict(sql.execute("SELECT part, version FROM versions"))


def refuse_newer(stored: Mapping[str, int], known: Mapping[str, int]) -> None:
    for part, version in stored.items():
        if version > known.get(part, 0):
            raise Refusal(
                "store.newer_version",
                f"This home was written by a newer tickwell (its {part} format is version {version}; this one reads up "
                f"to {known.get(part, 0)}). Upgrade tickwell. Nothing was changed.",
            )


def migrate(sql: Sql, stored: Mapping[str, int], migrations: Mapping[str, Sequence[Sequence[str]]]) -> None:
    """Runs the missing steps, inside the caller's transaction."""
    sql.execute("CREATE TABLE IF NOT EXISTS versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID")
    for part, steps in migrations.items():
        for step in steps[stored.get(part, 0) :]:
            for statement in step:
                sql.execute(statement)
        set_version(sql, part, len(steps))


def set_version(sql: Sql, part: str, version: int) -> None:
    sql.execute("INSERT OR REPLACE INTO versions VALUES (?, ?)", (part, version))
