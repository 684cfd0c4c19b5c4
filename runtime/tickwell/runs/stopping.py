"""Decides when a run is stopped from outside.

A stop is a note on the run's row, which also makes it due. From that commit on the run can perform nothing, and the
scheduler, taking it up, ends it.
"""

from typing import Literal

from tickwell.records import datasets, fleet
from tickwell.records.triggers import trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.runs import orphans, receipts, tables
from tickwell.runs.receipts import Receipt
from tickwell.runs.run import Run, RunSpec, as_now_defined
from tickwell.runs.states import has_ended
from tickwell.runs.transitions import RUN_ELSEWHERE, Transitions
from tickwell_spaces.errors import Refusal
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction

_ON_REQUEST = "It was cancelled on request."


def cancel(transitions: Transitions, tx: Transaction, run_id: str) -> Literal["requested", "already_completed"]:
    """Stops a run on whichever device has it."""
    if receipt := receipts.find(tx, run_id):
        if receipt.has_ended:
            return "already_completed"
        if (last := orphans.rollup_naming(tx, receipt)) and orphans.has_outcome(last):
            orphans.end_as_shown(tx, receipt, last)
            return "already_completed"
        receipt.request_cancel(tx)
    elif not (run := tables.load(tx.sql, run_id)):
        raise receipts.why_no_journal(tx, run_id)
    elif has_ended(run.status):
        return "already_completed"
    transitions.stop(tx, [run_id], _ON_REQUEST)
    return "requested"


def follow_trigger(transitions: Transitions, tx: Transaction, dataset: Dataset, record: Record) -> None:
    """Stops the runs that a trigger no longer wants. This is the store's hook for triggers."""
    if not tables.has_unended(tx.sql, dataset.space, record.id):
        return
    if record.deleted:
        transitions.stop(tx, tables.unended(tx.sql, dataset.space, record.id), "Its trigger was deleted.")
        return
    _drop_finished(tx, dataset, record)
    if (last := trigger.current(record)) and last.key and last.shown.get("lastStatus") != "skipped":
        rivals = [run for run in tables.unended(tx.sql, dataset.space, record.id, last.key) if run != last.run]
        transitions.stop(tx, rivals, RUN_ELSEWHERE)
    retries = tables.retries(tx.sql, dataset.space, record.id)
    outdated = [run_id for run_id, spec in retries.items() if not _still_wants(record, spec)]
    transitions.stop(tx, outdated, "Its trigger was changed or paused before this attempt.")


def follow_receipt(transitions: Transitions, tx: Transaction, dataset: Dataset, record: Record) -> None:
    """Acts on a request to cancel, and drops a journal with its receipt. This is the store's hook for receipts."""
    if record.deleted:
        tables.forget(tx.sql, record.id)
    elif (receipt := Receipt(dataset, record)).has_ended:
        if not tables.stop_state(tx.sql, record.id).has_ended:  # An old copy of a home does not know that it has.
            tables.forget(tx.sql, record.id)
    elif receipt.is_cancel_requested:
        transitions.stop(tx, [record.id], _ON_REQUEST)


def is_run_elsewhere(tx: Transaction, run: Run) -> bool:
    """Whether another device has run this run's occurrence, or is the later of the two to be running it.

    While the occurrence is its trigger's latest, the rollup decides that, and `follow_trigger` acts on it. Ask this as
    a run resumes, since the trigger may have moved on meanwhile.
    """
    spec, occurrence = run.spec, run.spec.occurrence
    if not occurrence or not (others := [peer for peer in fleet.load(tx).names if spec.run_id(peer) != run.id]):
        return False
    record = tx.live(datasets.on_anchor(spec.space, datasets.TRIGGERS), occurrence.trigger)
    if not record or ((last := trigger.current(record, occurrence.member)) and last.key == spec.key):
        return False
    found = (receipts.of_device(tx, spec._replace(attempt=1), peer) for peer in others)
    return any(_outranks(receipt, run) for receipt in found if receipt)


def _outranks(theirs: Receipt, ours: Run) -> bool:
    """Whether our run must yield to another device's run of the same occurrence.

    If both are under way, the one that started first yields. A retry does not yield to the other's failure.
    """
    if not theirs.has_ended:
        return theirs.started_at > ours.started_at
    return theirs.status == "ok" or (theirs.status in ("error", "denied") and ours.spec.attempt == 1)


def _drop_finished(tx: Transaction, triggers: Dataset, record: Record) -> None:
    """Forgets the runs that the trigger shows as ended. In an old copy of a home, nothing else may say so."""
    for last in filter(None, (trigger.current(record), *trigger.member_rollups(record).values())):
        run_id = str(last.shown.get("lastRunRef"))
        if orphans.has_outcome(last) and not tables.stop_state(tx.sql, run_id).has_ended:
            tables.forget(tx.sql, run_id)
            receipt = receipts.get(tx, triggers._replace(name=datasets.TRIGGER_RUNS), run_id)
            if receipt and not receipt.has_ended:
                orphans.end_as_shown(tx, receipt, last)


def _still_wants(record: Record, retry: RunSpec) -> bool:
    """Whether a trigger still wants a queued retry. One that it does not would hold up its next fires."""
    occurrence, defined = retry.occurrence, trigger.definition(record)
    if not occurrence or isinstance(defined, Invalid) or not trigger.is_current(record, occurrence.version):
        return False
    action = defined.action
    try:
        return bool(action.retry) and (action.enabled or occurrence.by_hand) and as_now_defined(retry, defined) == retry
    except Refusal:
        return False
