"""When this device heard that the devices which may fire a trigger had changed.

News of a change takes a moment to spread. Until it has, another device may start a fire that is no longer its own, and
no owner token stands between the two if its holder is away, or if leases have taken its place. So a device that has
just heard of a change waits until it has *settled*: by then the others know of it, and it knows what they started.
"""

from tickwell import limits
from tickwell.records.fleet import Fleet
from tickwell_spaces import ids
from tickwell_spaces.record import ACCOUNT, Dataset, Record
from tickwell_spaces.transaction import Transaction

MIGRATIONS = [
    [
        # `state` names the last change. A row for each trigger that was ever reassigned, and one for the fleet.
        """CREATE TABLE reassignments (
            space TEXT, id TEXT, state TEXT NOT NULL, heard_at REAL NOT NULL, PRIMARY KEY (space, id)) WITHOUT ROWID""",
    ],
]

_FLEET = (ACCOUNT, "")


def follow_trigger(tx: Transaction, dataset: Dataset, record: Record) -> None:
    """Notes a change of a trigger's owner or failovers. This is the store's hook for triggers."""
    if record.deleted:
        tx.sql.execute("DELETE FROM reassignments WHERE space = ? AND id = ?", (dataset.space, record.id))
        return
    stamps = record.stamps
    owner, failover = stamps.get("owner", ""), stamps.get("failover", "")
    if max(owner, failover) > min(
        stamps.get("kind", ""), stamps.get("program", "")
    ):  # Otherwise they are as it was created.
        _note(tx, dataset.space, record.id, owner + failover)


def follow_fleet(tx: Transaction, fleet: Fleet) -> None:
    """Notes a change of the groups, or of the removed devices' successors."""
    heirs = [(peer, fleet.heir(peer)) for peer in sorted(fleet.names) if peer not in fleet.members]
    groups = [(group, sorted(peers)) for group, peers in sorted(fleet.groups.items())]
    if heirs or groups:
        _note(tx, *_FLEET, ids.derive(repr((heirs, groups))))


def trigger_settles_at(tx: Transaction, space: str, trigger_id: str) -> float:
    """Returns when the last change of a trigger's owner or failovers settles, or 0 if it has."""
    statement = "SELECT heard_at + ?1 FROM reassignments WHERE space = ?2 AND id = ?3 AND abs(heard_at - ?4) < ?1"
    row = tx.sql.execute(statement, (limits.reassignment_seconds, space, trigger_id, tx.now)).fetchone()
    return float(row[0]) if row else 0


def fleet_settles_at(tx: Transaction) -> float:
    """Returns when the last change of the fleet settles, or 0 if it has."""
    return trigger_settles_at(tx, *_FLEET)


def _note(tx: Transaction, space: str, trigger_id: str, state: str) -> None:
    tx.sql.execute(
        """INSERT INTO reassignments VALUES (?1, ?2, ?3, ?4)
           ON CONFLICT DO UPDATE SET state = ?3, heard_at = ?4 WHERE state != ?3""",
        (space, trigger_id, state, tx.now),
    )
