"""After a salvage, makes runs agree with what is left, so that nothing runs twice and nothing waits for ever."""

from dataclasses import replace

from tickwell.records import datasets, fleet
from tickwell.records.triggers import trigger
from tickwell.runs import children, orphans, receipts, rollups, tables
from tickwell.runs.approvals import Approval
from tickwell.runs.run import Result
from tickwell.runs.states import has_ended
from tickwell.runs.transitions import Transitions
from tickwell.runs.work import ledger
from tickwell.sandbox.program import Program
from tickwell.scheduler.timetable import Timetable
from tickwell.storage import transitions_of
from tickwell_spaces.record import Dataset
from tickwell_spaces.salvaging import Gap, Losses
from tickwell_spaces.transaction import RECORD_FORMAT_ERRORS, Transaction
from tickwell_spaces.values import Fields

_WHY = "Its journal was lost when the database was damaged."


def mend(tx: Transaction, table: Timetable, losses: Losses) -> list[str]:
    """Makes the runs agree with the salvaged records. Returns the ids of those that had to be ended."""
    _drop_garbled_runs(tx)
    # A new run could be given the number of one that is lost, and would inherit its journal.
    tx.sql.execute("DELETE FROM journal WHERE run NOT IN (SELECT run FROM runs)")
    broken = _broken_runs(tx, losses)
    for run_id in broken:
        _clear(tx, run_id)
    missing = losses.records + (_implied_by_runs(tx) if losses.may_be_more or losses.unnamed_records else [])
    _mark_as_done(tx, transitions := transitions_of(table), missing)
    _note_starts(tx, table, losses)
    ended = [run_id for run_id in broken if _interrupt(tx, transitions, run_id)]
    ended += _end_orphans(tx, table.device)
    for dataset in tx.datasets(datasets.APPROVALS):
        for asked in map(Approval, tx.scan(dataset)):
            if asked.run_id in ended:
                tx.put(dataset, asked.closed("withdrawn", tx.now, tx.stamp(asked.record)))
    if "runs" in losses.gaps or "contests" in losses.gaps:
        _forget_starts(tx)
    return ended


def _drop_garbled_runs(tx: Transaction) -> None:
    """Deletes the runs whose rows cannot be parsed. There can be such only where the pages could not be verified."""
    garbled = []
    for row, packed_spec, plan in tx.sql.execute("SELECT run, ordered, plan FROM runs"):
        try:
            tables.unpack_spec(packed_spec)
            Program.digests(plan)
        except RECORD_FORMAT_ERRORS:
            garbled.append((row,))
    tx.sql.executemany("DELETE FROM runs WHERE run = ?", garbled)


def _broken_runs(tx: Transaction, losses: Losses) -> list[str]:
    """Returns the runs that may lack part of their journal or of their program, or wait for a run that is lost."""
    sources = {digest for (digest,) in tx.sql.execute("SELECT digest FROM sources")}
    found = []
    for row, run_id, status, wake_at, plan in tx.sql.execute("SELECT run, id, status, wake_at, plan FROM runs"):
        is_broken = status != "queued" and any(_may_hold(gap, row) for gap in losses.gaps.get("journal", ()))
        if status == "sleeping" and wake_at is None:
            awaited = [child for child, outcome in children.outcomes(tx.sql, run_id).items() if not outcome]
            is_broken |= "children" in losses.gaps or not all(tables.exists(tx.sql, child) for child in awaited)
        if is_broken or not sources.issuperset(Program.digests(plan)):
            found.append(run_id)
    return found


def _may_hold(gap: Gap, row: int) -> bool:
    """Whether a gap may have held part of a run's journal.

    Nothing records a journal's length, so the last run before a gap may have lost its end.
    """
    return gap.after[0] <= row and (row, 0) < gap.before


def _clear(tx: Transaction, run_id: str) -> None:
    """Leaves a run with no program and no journal, so that it can be loaded."""
    statement = "UPDATE runs SET plan = ? WHERE id = ? RETURNING run"
    cleared = tx.sql.execute(statement, (Program("", {}).plan, run_id)).fetchall()
    tx.sql.executemany("DELETE FROM journal WHERE run = ?", cleared)


def _interrupt(tx: Transaction, transitions: Transitions, run_id: str) -> bool:
    """Ends a broken run, if it has not ended, and keeps only its record."""
    run = tables.load(tx.sql, run_id)
    is_unended = run is not None and not has_ended(run.status)
    if run and is_unended:
        tx.sql.execute("UPDATE runs SET status = 'running' WHERE id = ?", (run_id,))  # No parked run is interrupted.
        transitions.move(tx, replace(run, status="interrupted", wake_at=None, result=Result(error=_WHY)), "running")
    tables.forget(tx.sql, run_id)
    return is_unended


def _end_orphans(tx: Transaction, device: str) -> list[str]:
    """Ends this device's runs of which only the record is left."""
    ended = []
    for dataset in (dataset for name in receipts.DATASETS for dataset in tx.datasets(name)):
        for run_id in (run_id for status in receipts.UNENDED for run_id in tx.ids_where(dataset, "status", status)):
            receipt = receipts.get(tx, dataset, run_id)
            if receipt and receipt.device == device and not tables.exists(tx.sql, run_id):
                orphans.interrupt(tx, receipt, _WHY)
                ended.append(run_id)
    return ended


def _implied_by_runs(tx: Transaction) -> list[tuple[Dataset, str]]:
    """The missing records that surviving runs must have written, for when the index cannot name them."""
    implied = []
    for run_id, status, packed_spec in tx.sql.execute("SELECT id, status, ordered FROM runs"):
        spec = tables.unpack_spec(packed_spec)
        written = {datasets.TRIGGER_RUNS if spec.occurrence else datasets.OTHER_RUNS: run_id}
        written |= {datasets.ANSWERED: spec.reply_to} if spec.reply_to else {}
        written |= {datasets.LEDGER: f"{spec.key}.end"} if spec.is_work and status == "ok" else {}
        implied += [(datasets.on_anchor(spec.space, name), record_id) for name, record_id in written.items()]
    return [place for place in implied if not tx.get(*place)]


def _mark_as_done(tx: Transaction, transitions: Transitions, missing: list[tuple[Dataset, str]]) -> None:
    """Writes anew the lost records whose absence would have something done again."""
    for dataset, record_id in missing:
        if dataset.name == datasets.ANSWERED:
            tx.set(dataset, record_id, {"ts": tx.now})
        elif dataset.name in receipts.DATASETS and (run := tables.load(tx.sql, record_id)):
            transitions.write_receipt(tx, run)
        elif dataset.name == datasets.LEDGER and record_id.endswith(".end"):
            # The real ending is earlier, and so replaces this one if a peer has it.
            failure: Fields = {"error": "It had ended, and how was lost when the database was damaged."}
            ledger.end(tx, dataset.space, record_id.removesuffix(".end"), ledger.FAILED, failure, [], {})
        elif dataset.name == datasets.LEDGER and record_id.endswith(".cancel"):
            ledger.request_cancel(tx, dataset.space, record_id.removesuffix(".cancel"))


def _note_starts(tx: Transaction, table: Timetable, losses: Losses) -> None:
    """Keeps an occurrence that has a run from starting again, even if a peer gives back an older trigger."""
    lost = {(dataset.space, record_id) for dataset, record_id in losses.records if dataset.name == datasets.TRIGGERS}
    # The timetable lists every trigger but the spent and the deleted.
    spent = set() if "timetable" in losses.gaps else lost - set(tx.sql.execute("SELECT space, id FROM timetable"))
    statement = "SELECT id, space, trigger, ended_at FROM runs ORDER BY run DESC"
    for run_id, space, trigger_id, ended_at in tx.sql.execute(statement).fetchall():
        run = tables.load(tx.sql, run_id) if ended_at is None or (space, trigger_id) in lost else None
        if not run or not (occurrence := run.spec.occurrence) or occurrence.event:
            continue
        table.set(tx.sql, space, trigger_id, None, occurrence.position)
        if (space, trigger_id) in spent and len(fleet.load(tx).members) > 1 and not occurrence.member:
            spent.remove((space, trigger_id))
            tx.put(datasets.on_anchor(space, datasets.TRIGGERS), trigger.stub(trigger_id, occurrence.version))
            outcome = rollups.Outcome(run.id, run.status, run.started_at, run.result.error, round(run.duration_ms, 1))
            rollups.roll_up(tx, occurrence, outcome)


def _forget_starts(tx: Transaction) -> None:
    """Lets a once fire whose run was lost before it had spent it, and so before it could change anything outside."""
    statement = """SELECT space, id FROM timetable WHERE started != ''
                   AND NOT EXISTS (SELECT 1 FROM contests WHERE space = timetable.space AND trigger = timetable.id)"""
    for space, trigger_id in tx.sql.execute(statement).fetchall():
        record = tx.live(datasets.on_anchor(space, datasets.TRIGGERS), trigger_id)
        if record and trigger.is_once(record) and not tables.has_unended(tx.sql, space, trigger_id):
            tx.sql.execute("UPDATE timetable SET started = '' WHERE space = ? AND id = ?", (space, trigger_id))
