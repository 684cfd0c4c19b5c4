"""Stop a run from outside.

A stop is a note on the run's row, which also makes it due. From that commit on the run can perform nothing, and the
scheduler, taking it up, ends it.
"""

from collections.abc import Callable
from typing import Literal, cast

from tickwell.records import datasets, fleet
from tickwell.records.authority import Caller, denied
from tickwell.records.triggers import trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.runs import orphans, receipts, tables
from tickwell.runs.run import Run, RunSpec, as_now_defined
from tickwell.runs.states import has_ended
from tickwell_spaces.errors import Refusal
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

RUN_ELSEWHERE = "Another device has run this occurrence."
_ON_REQUEST = "It was cancelled on request."


class Stops:
    def __init__(self, note_wake: Callable[[float], None]) -> None:
        self._note_wake = note_wake

    def request(self, tx: Transaction, caller: Caller, run_id: str) -> Literal["requested", "already_completed"]:
        """The request is a field of the run's record, so it reaches whichever device has the run."""
        if caller.kind != "person":
            raise denied("Only a person can cancel a run.")
        if found := receipts.find(tx, run_id):
            if found[1].fields["status"] not in receipts.UNENDED:
                return "already_completed"
            if (last := orphans.rollup_naming(tx, *found)) and orphans.has_outcome(last):
                orphans.end_as_shown(tx, *found, last)
                return "already_completed"
            tx.set(found[0], run_id, {"cancelRequested": True})
        elif not (run := tables.load(tx.sql, run_id)):
            raise receipts.not_here(tx, run_id)
        elif has_ended(run.status):
            return "already_completed"
        self._stop(tx, [run_id], _ON_REQUEST)
        return "requested"

    def follow_trigger(self, tx: Transaction, dataset: Dataset, record: Record) -> None:
        if not tables.has_unended(tx.sql, dataset.space, record.id):
            return
        if not record.deleted:
            _drop_finished(tx, dataset, record)
        if record.deleted:
            self._stop(tx, tables.unended(tx.sql, dataset.space, record.id), "Its trigger was deleted.")
        elif (last := trigger.current(record)) and last.key and last.shown.get("lastStatus") != "skipped":
            rivals = [run for run in tables.unended(tx.sql, dataset.space, record.id, last.key) if run != last.run]
            self._stop(tx, rivals, RUN_ELSEWHERE)
        if not record.deleted and (retries := tables.retries(tx.sql, dataset.space, record.id)):
            outdated = [run_id for run_id, spec in retries.items() if not _still_wants(record, spec)]
            self._stop(tx, outdated, "Its trigger was changed or paused before this attempt.")

    def follow_receipt(self, tx: Transaction, _: Dataset, receipt: Record) -> None:
        """A journal lasts as long as its run's record. In an old copy of a home, a run may be over without knowing."""
        if receipt.deleted:
            tables.forget(tx.sql, receipt.id)
        elif receipt.fields.get("status") not in receipts.UNENDED:
            if not tables.stop_state(tx.sql, receipt.id)[0]:
                tables.forget(tx.sql, receipt.id)
        elif receipt.fields.get("cancelRequested"):
            self._stop(tx, [receipt.id], _ON_REQUEST)

    def _stop(self, tx: Transaction, run_ids: list[str], why: str) -> None:
        if run_ids:
            tables.stop(tx.sql, run_ids, why)
            self._note_wake(0)


def is_run_elsewhere(tx: Transaction, run: Run) -> bool:
    """Whether another device has run this run's occurrence, or is the later of the two to be running it.

    While it is its trigger's latest, the rollup decides that, and `Stops` acts on it. Ask this as a run takes up again,
    since the trigger may have moved on meanwhile.
    """
    spec, occurrence = run.spec, run.spec.occurrence
    if not occurrence or not (others := [peer for peer in fleet.load(tx).names if spec.run_id(peer) != run.id]):
        return False
    record = tx.live(datasets.on_anchor(spec.space, datasets.TRIGGERS), occurrence.trigger)
    if not record or ((last := trigger.current(record, occurrence.member)) and last.key == spec.key):
        return False
    runs, first = datasets.on_anchor(spec.space, datasets.TRIGGER_RUNS), spec._replace(attempt=1)
    found = (tx.live(runs, first.run_id(peer)) for peer in others)
    return any(_outranks(receipt.fields, run) for receipt in found if receipt)


def _outranks(theirs: Fields, ours: Run) -> bool:
    """Of two that are under way only one yields. Two retries do not yield to each other's first failure."""
    if theirs["status"] in receipts.UNENDED:
        return cast(float, theirs["ts"]) > ours.started_at
    return theirs["status"] == "ok" or (theirs["status"] in ("error", "denied") and ours.spec.attempt == 1)


def _drop_finished(tx: Transaction, triggers: Dataset, record: Record) -> None:
    """In an old copy of a home, a run's trigger may be all that still says that the run has ended."""
    runs = triggers._replace(name=datasets.TRIGGER_RUNS)
    for last in (trigger.current(record), *trigger.member_rollups(record).values()):
        if (
            last
            and orphans.has_outcome(last)
            and not tables.stop_state(tx.sql, run := str(last.shown.get("lastRunRef")))[0]
        ):
            tables.forget(tx.sql, run)
            if (receipt := tx.live(runs, run)) and receipt.fields["status"] in receipts.UNENDED:
                orphans.end_as_shown(tx, runs, receipt, last)


def _still_wants(record: Record, retry: RunSpec) -> bool:
    """A retry that is no longer wanted would otherwise hold up its trigger's next fires."""
    occurrence, defined = retry.occurrence, trigger.definition(record)
    if not occurrence or isinstance(defined, Invalid) or not trigger.is_current(record, occurrence.version):
        return False
    action = defined.action
    try:
        return bool(action.retry) and (action.enabled or occurrence.by_hand) and as_now_defined(retry, defined) == retry
    except Refusal:
        return False
