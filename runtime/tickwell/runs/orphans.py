"""End a run of which there is only an open record.

Its true ending may still be on its way, from a third device or in a later page. So what is written here is stamped just
past the open state that it replaces, and loses the merge to anything that the run itself wrote later.
"""

from typing import Any

from tickwell.records import datasets
from tickwell.records.triggers import trigger
from tickwell.records.triggers.trigger import Rollup
from tickwell.runs import approvals
from tickwell.runs.states import STATES, has_ended
from tickwell_spaces.record import Dataset, Record, next_stamp
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_OUTCOMES = [status for status in STATES if has_ended(status) and status != "skipped"]


def rollup_naming(snapshot: Snapshot, dataset: Dataset, receipt: Record) -> Rollup | None:
    """Its trigger's rollup, if that shows this run. A rollup never expires."""
    record = snapshot.live(dataset._replace(name=datasets.TRIGGERS), str(receipt.fields.get("triggerId")))
    found = (trigger.current(record, member) for member in (str(receipt.fields["device"]), "")) if record else ()
    return next((last for last in found if last and last.shown.get("lastRunRef") == receipt.id), None)


def has_outcome(last: Rollup | None) -> bool:
    """Whether the run that a rollup shows has ended."""
    return bool(last and last.shown.get("lastStatus") in _OUTCOMES)


def end_as_shown(tx: Transaction, dataset: Dataset, receipt: Record, last: Rollup) -> None:
    """Copy the run's outcome from its trigger, if that has one. When it ended is not known, only when it last moved."""
    if has_outcome(last):
        fields: Any = receipt.fields
        state: Fields = {"status": last.shown["lastStatus"], "error": last.shown.get("lastError")}
        moved_at = max([fields["ts"], *(stage[1] for stage in fields.get("stages") or ())])
        _end(tx, dataset, receipt, state | {"durationMs": last.shown.get("lastDurationMs", 0), "endedAt": moved_at})


def interrupt(tx: Transaction, dataset: Dataset, receipt: Record, why: str) -> list[tuple[str, Rollup]]:
    """End it as `interrupted`, also on its trigger if that shows it under way. Gives the new rollups, by member."""
    _end(tx, dataset, receipt, {"status": "interrupted", "error": why, "durationMs": 0, "endedAt": tx.now})
    triggers, changed = dataset._replace(name=datasets.TRIGGERS), []
    for member in ("", str(receipt.fields["device"])):
        record = tx.live(triggers, str(receipt.fields.get("triggerId")))
        last = record and trigger.current(record, member)
        if record and last and last.shown.get("lastRunRef") == receipt.id and not has_outcome(last):
            ended = last._replace(ended=True, shown=last.shown | {"lastStatus": "interrupted", "lastError": why})
            # A once's ended rollup outranks its waiting one, and with no time in its stamp it outranks no other.
            if rolled := trigger.with_rollup(record, ended, lambda held: next_stamp(held, 0, tx.writer_id), member):
                tx.put(triggers, rolled)
                changed.append((member, ended))
    return changed


def discard(tx: Transaction, dataset: Dataset, receipt: Record) -> None:
    """Delete the record of a run that has ended and expired. The tombstone reaches whoever still shows it as open."""
    tx.delete(dataset, receipt.id)
    _withdraw_request(tx, dataset, receipt)


def _end(tx: Transaction, dataset: Dataset, receipt: Record, state: Fields) -> None:
    tx.put(dataset, receipt.edited(state | {"wakeAt": None}, receipt.stamps["status"] + "0"))
    _withdraw_request(tx, dataset, receipt)


def _withdraw_request(tx: Transaction, dataset: Dataset, receipt: Record) -> None:
    if receipt.fields["status"] == "awaiting_human":
        approvals.withdraw(tx, dataset.space, receipt.id)
