"""The index of rules: triggers that listen to an outside source."""

from functools import lru_cache
from typing import cast

from tickwell.records.triggers import trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.records.triggers.kinds import SourceEvent
from tickwell.records.triggers.patterns import Matcher
from tickwell_spaces import ids, values
from tickwell_spaces.connection import Sql
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

MIGRATIONS = [
    [
        """CREATE TABLE rules (
            space TEXT, trigger TEXT, source TEXT NOT NULL, event TEXT NOT NULL, match TEXT NOT NULL,
            PRIMARY KEY (space, trigger)) WITHOUT ROWID""",
        "CREATE INDEX rules_by_event ON rules (source, space, event)",
    ],
]

_EDITION = "rules edition"
_MATCHERS_KEPT = 32


def follow(tx: Transaction, dataset: Dataset, record: Record) -> None:
    key = (dataset.space, record.id)
    defined = None if record.deleted or trigger.is_once(record) else trigger.definition(record)
    if defined and not isinstance(defined, Invalid) and isinstance(when := defined.when, SourceEvent):
        statement = """INSERT INTO rules VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT
                       DO UPDATE SET source = ?3, event = ?4, match = ?5 WHERE (source, event, match) != (?3, ?4, ?5)"""
        changed = tx.sql.execute(statement, (*key, when.source, when.event, values.dump(when.match))).rowcount
    elif record.deleted or trigger.arming(record):
        changed = tx.sql.execute("DELETE FROM rules WHERE space = ? AND trigger = ?", key).rowcount
    else:
        return
    if changed:
        tx.set_local(_EDITION, ids.fresh())  # Random, so that one from a transaction that failed never comes back.


def listened_to(snapshot: Snapshot, space: str, source: str) -> bool:
    found = snapshot.sql.execute("SELECT 1 FROM rules WHERE source = ? AND space = ?", (source, space))
    return found.fetchone() is not None


def has_event_triggers(snapshot: Snapshot) -> bool:
    """Rules, or those that listen for records."""
    return snapshot.sql.execute("SELECT 1 FROM rules UNION ALL SELECT 1 FROM listeners LIMIT 1").fetchone() is not None


def matcher(tx: Transaction, space: str, source: str, event: str) -> Matcher:
    return _matcher(tx.sql, str(tx.of_account(_edition)), space, source, event)


def _edition(snapshot: Snapshot) -> object:
    return snapshot.get_local(_EDITION)


@lru_cache(maxsize=_MATCHERS_KEPT)
def _matcher(sql: Sql, edition: str, space: str, source: str, event: str) -> Matcher:
    statement = "SELECT trigger, match FROM rules WHERE source = ? AND space = ? AND event = ?"
    found = sql.execute(statement, (source, space, event))
    return Matcher({rule: cast(dict[str, str], values.load(match)) for rule, match in found})
