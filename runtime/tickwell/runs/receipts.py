"""What everyone can see of a run: its record, and its trigger's rollup."""

from tickwell.records import datasets, fleet, trigger
from tickwell.runs.run import Run
from tickwell.runs.states import STATES, has_ended
from tickwell_spaces.errors import NotFound, excerpt
from tickwell_spaces.layout import Shape
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

SHAPE = Shape(group_by="triggerId", order_by="ts")
UNENDED = [status for status in STATES if not has_ended(status)]


def write(tx: Transaction, run: Run, device: str) -> None:
    """A quick run gets one when it ends. Any other also gets one when it turns busy, parks or wakes."""
    order, ended = run.order, has_ended(run.status)
    fields: Fields = {
        "ts": run.started_at,
        "status": run.status,
        "error": run.result.error,
        "durationMs": round(run.duration_ms, 1) if ended else None,
        "wakeAt": run.wake_at,
        "traceRef": run.id,
        "program": order.program,
        "device": device,
        "runBy": order.run_by,
    }
    if occurrence := order.occurrence:
        fields |= {"triggerId": occurrence.trigger, "scheduledAt": occurrence.at}
    tx.set(
        datasets.on_anchor(order.space, datasets.TRIGGER_RUNS if occurrence else datasets.OTHER_RUNS), run.id, fields
    )
    if occurrence and (ended or run.status == "sleeping"):  # A run that parks has consumed its shot.
        _roll_up(tx, run, occurrence, fields)


def find(snapshot: Snapshot, run_id: str) -> tuple[Dataset, Record] | None:
    for name in (datasets.TRIGGER_RUNS, datasets.OTHER_RUNS):
        for dataset in snapshot.datasets(name):
            if receipt := snapshot.live(dataset, run_id):
                return dataset, receipt
    return None


def not_here(snapshot: Snapshot, run_id: str) -> NotFound:
    if found := find(snapshot, run_id):
        peer = str(found[1].fields["device"])
        where = f"{fleet.load(snapshot).name(peer)} ({peer[:8]})"
        message = f"That run was on the device {where}. Journals stay on the device that ran them, so ask there."
        return NotFound("run.elsewhere", message, {"device": peer})
    return NotFound("run.not_found", f"This device has no run {excerpt(run_id)}. `tickwell runs` lists them.")


def interrupt(tx: Transaction, dataset: Dataset, receipt: Record, why: str) -> None:
    """End a run of which there is only the record."""
    tx.set(dataset, receipt.id, {"status": "interrupted", "error": why, "durationMs": 0, "wakeAt": None})
    triggers = dataset._replace(name=datasets.TRIGGERS)
    if record := tx.live(triggers, str(receipt.fields.get("triggerId"))):
        for member in ("", str(receipt.fields["device"])):
            if (last := trigger.rollup(record, member)) and last.shown.get("lastRunRef") == receipt.id:
                ended = last._replace(ended=True, shown=last.shown | {"lastStatus": "interrupted", "lastError": why})
                tx.put(triggers, trigger.with_rollup(record, ended, tx.stamp, member) or record)


def _roll_up(tx: Transaction, run: Run, occurrence: trigger.Occurrence, receipt: Fields) -> None:
    dataset = datasets.on_anchor(occurrence.space, datasets.TRIGGERS)
    if not (record := tx.live(dataset, occurrence.trigger)):
        return
    last = trigger.rollup(record, occurrence.member)
    anothers = last and last.position == occurrence.position and last.shown.get("lastRunRef") != run.id
    if anothers and run.status == "cancelled":
        return
    failed = run.status in ("error", "interrupted")
    shown: Fields = {
        "lastRunAt": run.started_at,
        "lastStatus": run.status,
        "lastError": run.result.error,
        "lastRunRef": run.id,
        "lastDurationMs": receipt["durationMs"],
        "runCount": 1,
        "consecutiveFailures": int(failed),
    }
    new = trigger.Rollup(occurrence.version, occurrence.at, has_ended(run.status), shown)
    if rolled := trigger.with_rollup(record, new, tx.stamp, occurrence.member):
        tx.put(dataset, rolled)
