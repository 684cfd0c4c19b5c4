"""What everyone can see of a run: its record."""

from typing import Any

from tickwell import limits
from tickwell.records import datasets, fleet
from tickwell.records.triggers import trigger
from tickwell.runs.run import Run, RunSpec
from tickwell.runs.states import STATES, has_ended
from tickwell_spaces import values
from tickwell_spaces.errors import NotFound, excerpt
from tickwell_spaces.layout import Shape
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

SHAPE = Shape(group_by="triggerId", order_by="ts")
UNENDED = [status for status in STATES if not has_ended(status)]
_ENDINGS = {"ok": "done", "error": "failed", "interrupted": "failed"}
_OPENINGS = ("queued", "triage", "awaiting_claim", "awaiting_human")
"""What a run did before one of these is not shown as a stage."""


def write(tx: Transaction, run: Run, device: str, stage: str | None = None) -> None:
    """A quick run gets one when it ends. Any other also gets one when it is queued, turns busy, parks or wakes."""
    ended = has_ended(run.status)
    state: Fields = {"ts": run.started_at, "status": run.status, "error": run.result.error, "wakeAt": run.wake_at}
    state |= {"durationMs": round(run.duration_ms, 1), "endedAt": tx.now} if ended else {"durationMs": None}
    if not ended:
        known = tx.live(_dataset(run.spec), run.id)
        waits_for_actions = run.status == "sleeping" and run.wake_at is None
        stage = stage or ("running" if waits_for_actions else run.status)
        state["stages"] = _with_stage(known and known.fields.get("stages"), stage, tx.now)
    _write(tx, run.spec, run.id, device, state | _usage(run))


def write_skipped(tx: Transaction, spec: RunSpec, device: str, why: str) -> None:
    state: Fields = {"ts": tx.now, "endedAt": tx.now, "status": "skipped", "error": why, "durationMs": 0}
    _write(tx, spec, spec.run_id(device), device, state)


def write_lapsed(tx: Transaction, spec: RunSpec, device: str, why: str) -> None:
    """For a run on a device that has vanished, whether or not its record had reached this one."""
    known = tx.live(_dataset(spec), spec.run_id(device))
    if not known or known.fields["status"] in UNENDED:
        state: Fields = {"status": "interrupted", "error": why, "lapsed": True, "endedAt": tx.now, "wakeAt": None}
        _write(tx, spec, spec.run_id(device), device, state | {"durationMs": 0} | ({} if known else {"ts": tx.now}))


def _write(tx: Transaction, spec: RunSpec, run_id: str, device: str, state: Fields) -> None:
    fields = state | {"traceRef": run_id, "program": spec.program, "device": device, "runBy": spec.run_by}
    fields |= {"claim": spec.key} if spec.needs_lease else {}
    if occurrence := spec.occurrence:
        fields |= {"triggerId": occurrence.trigger, "scheduledAt": occurrence.at}
        rare: Fields = {
            "attempt": spec.attempt if spec.attempt > 1 else None,
            "missedFrom": spec.missed_from,
            "eventId": occurrence.event.removeprefix(trigger.BY_HAND) or None,
            ORIGIN: spec.caller(run_id).origin if spec.path else None,  # For a trigger that listens to runs.
        }
        fields |= {name: value for name, value in rare.items() if value is not None}
    elif spec.is_work:
        fields |= {"workId": spec.key, **({"attempt": spec.attempt} if spec.attempt > 1 else {})}
    elif spec.parent or spec.reply_to:
        fields |= {"parent": spec.parent} if spec.parent else {"messageId": spec.reply_to}
    tx.set(_dataset(spec), run_id, fields)


def _dataset(spec: RunSpec) -> Dataset:
    return datasets.on_anchor(spec.space, datasets.TRIGGER_RUNS if spec.occurrence else datasets.OTHER_RUNS)


def _usage(run: Run) -> Fields:
    """The tokens that its model calls took."""
    calls: list[Any] = [values.load(entry.output) for entry in run.journal if entry.effect == "llm.chat" and entry.ok]
    tokens = {side: sum(call["usage"][side] for call in calls) for side in ("input", "output")} if calls else {}
    return {"usage": {**tokens, "calls": len(calls)}} if calls else {}


def find(snapshot: Snapshot, run_id: str) -> tuple[Dataset, Record] | None:
    for name in (datasets.TRIGGER_RUNS, datasets.OTHER_RUNS):
        for dataset in snapshot.datasets(name):
            if receipt := snapshot.live(dataset, run_id):
                return dataset, receipt
    return None


def not_here(snapshot: Snapshot, run_id: str, device: str = "") -> NotFound:
    if found := find(snapshot, run_id):
        peer = str(found[1].fields["device"])
        if found[1].fields["status"] == "skipped":
            return NotFound("run.skipped", f"That run was skipped, so it has no journal. {found[1].fields['error']}")
        if peer == device:
            return NotFound(
                "run.expired", "That run's journal is no longer kept. `tickwell settings` says for how long."
            )
        where = f"{fleet.load(snapshot).name(peer)} ({peer[:8]})"
        message = f"That run was on the device {where}. Journals stay on the device that ran them, so ask there."
        return NotFound("run.elsewhere", message, {"device": peer})
    return NotFound("run.not_found", f"This device has no run {excerpt(run_id)}. `tickwell runs` lists them.")


def _with_stage(stages: Any, stage: str, now: float) -> list[Any]:
    """A wait for a person that turns out to be a claim is one stage."""
    stages = list(stages or ())
    if stages and stages[-1][0] == "awaiting_human" and stage == "awaiting_claim":
        stages.pop()
    return stages if stages and stages[-1][0] == stage else [*stages, [stage, now]][-limits.timeline_stages_max :]


def timeline(receipt: Fields) -> list[Fields]:
    fields: Any = receipt
    stages = list(fields.get("stages") or [])
    if stages[1:] and stages[0][0] == "running" and stages[1][0] in _OPENINGS:
        del stages[0]
    elif stages and stages[0][0] == "running":
        stages[0] = ["running", fields["ts"]]
    elif fields["status"] != "skipped" and not (stages and stages[0][0] in _OPENINGS):
        stages.insert(0, ["running", fields["ts"]])
    if fields.get("endedAt") is not None:
        stages.append([_ENDINGS.get(fields["status"], fields["status"]), fields["endedAt"]])
    triggered = min(fields.get("scheduledAt") or fields["ts"], *(at for _, at in stages))
    return [{"stage": stage, "at": at} for stage, at in [["triggered", triggered], *stages]]
