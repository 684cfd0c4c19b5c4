"""Keeps an attempt queued for each open piece of work that is this device's to do.

The ledger is the truth. A queued run derives from it, and is made again whenever such work has none.
"""

from tickwell import limits
from tickwell.records import fleet
from tickwell.runs import tables
from tickwell.runs.run import RunSpec
from tickwell.runs.tables import WORK
from tickwell.runs.transitions import Transitions
from tickwell.runs.work import attempts, ledger
from tickwell.scheduler.leases import pending
from tickwell.scheduler.leases.pending import PendingLease
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction

MIGRATIONS = [["CREATE TABLE open_work (space TEXT, id TEXT, PRIMARY KEY (space, id)) WITHOUT ROWID"]]


def follow_fact(transitions: Transitions, tx: Transaction, dataset: Dataset, record: Record) -> None:
    """Queues, hastens or stops attempts as a new fact requires. This is the store's hook for the ledger."""
    if record.deleted or any(hooks.is_work_over(tx, dataset.space, record) for hooks in transitions.hooks):
        return
    space, fact = dataset.space, ledger.fact(record)
    work_id = str(fact["workId"])
    if fact["terminal"]:
        close(tx, space, work_id)
        pending.drop(tx.sql, work_id)
        transitions.stop(tx, tables.unended(tx.sql, space, WORK, work_id), "Another attempt has settled this work.")
    elif fact["kind"] == ledger.REQUESTED and not ledger.ending(tx, space, work_id):
        tx.sql.execute("INSERT OR IGNORE INTO open_work VALUES (?, ?)", (space, work_id))
        _adopt(transitions, tx, space, work_id, attempt=1)
    elif fact["kind"] == ledger.CANCEL_REQUESTED:
        _hasten_cancel(transitions, tx, space, work_id)
    if ledger.settlement_of(record) and (ending := ledger.ending(tx, space, work_id)):
        # Of two settlements the earlier stands, with its facts alone.
        for other in ledger.facts_of(tx, space, work_id) if fact["terminal"] else [record]:
            if ledger.settlement_of(other) > ledger.settlement_of(ending):
                tx.put(dataset, Record(other.id, deleted=ledger.settlement_of(other)))


def close(tx: Transaction, space: str, work_id: str) -> None:
    tx.sql.execute("DELETE FROM open_work WHERE space = ? AND id = ?", (space, work_id))


def adopt_orphans(transitions: Transitions, tx: Transaction) -> None:
    """Takes up the work of removed devices. They may have begun it, so the attempts are redrives."""
    statement = f"""SELECT space, id FROM open_work WHERE NOT EXISTS (SELECT 1 FROM runs
        WHERE runs.space = open_work.space AND trigger = '{WORK}' AND key = open_work.id AND ended_at IS NULL)"""
    for space, work_id in tx.sql.execute(statement).fetchall():
        _adopt(transitions, tx, space, work_id, attempt=2)


def start_leased(transitions: Transitions, tx: Transaction, spec: RunSpec, is_redrive: bool) -> None:
    """Queues an attempt at a pool's work, whose lease this device has won."""
    if request := ledger.requested(tx, spec.space, spec.key):
        first = attempts.first_attempt(tx, spec.space, spec.key, request)
        attempt = attempts.numbered(tx, transitions.device, first, 2 if is_redrive else 1)
        transitions.queue(tx, attempt, max(tx.now, request.at or 0))


def _adopt(transitions: Transitions, tx: Transaction, space: str, work_id: str, attempt: int) -> None:
    request, device = ledger.requested(tx, space, work_id), transitions.device
    if not request or tables.unended(tx.sql, space, WORK, work_id):
        return
    if device not in (ranking := fleet.load(tx).candidates(work_id, request.owner, [])):
        return
    at = tx.now if ledger.is_cancel_requested(tx, space, work_id) else request.at or tx.now
    first = attempts.first_attempt(tx, space, work_id, request)
    if not request.owner.startswith(fleet.ONE_OF):
        transitions.queue(tx, attempts.numbered(tx, device, first, attempt if request.owner == device else 2), at)
    elif not pending.get(tx.sql, work_id):
        pending.put(tx.sql, PendingLease(first, ranking, max(at, tx.now)), at)
        transitions.wake(at)


def _hasten_cancel(transitions: Transitions, tx: Transaction, space: str, work_id: str) -> None:
    """Ends any wait of work that is to be cancelled, and brings a running attempt's deadline forward."""
    pending.hasten(tx.sql, work_id, tx.now)
    transitions.wake(0)
    for run_id in tables.unended(tx.sql, space, WORK, work_id):
        status = tables.status(tx.sql, run_id)
        if status not in ("queued", "running"):
            tables.stop(tx.sql, [run_id], "Its work was cancelled.")
        transitions.hasten(tx, run_id, tx.now + limits.cancel_grace_seconds if status == "running" else 0)
