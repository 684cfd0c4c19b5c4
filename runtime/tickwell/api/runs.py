"""The routes for runs."""

import json
from typing import Any, Literal

from fastapi import APIRouter, Response

from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.runs import receipts, requests, tables
from tickwell.runs.replay import replay
from tickwell.runs.run import Run, Span
from tickwell.runs.states import Status
from tickwell.sandbox.protocol import Entry
from tickwell_spaces import values
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.snapshot import Snapshot

router = APIRouter(prefix="/v1", route_class=TokenRoute, tags=["runs"])


class Outcome(Model):
    status: Status
    value: Any
    error: str | None
    output: str
    trace_ref: str
    duration_ms: float
    fuel_used: int


class Effect(Model):
    effect: str
    input: Any
    output: Any
    error: str | None
    started_at: float
    duration_ms: float


class Module(Model):
    name: str
    digest: str
    source: str


class Trace(Outcome):
    program: str
    args: Any
    globals: dict[str, Any]
    limits: dict[str, float]
    progress: dict[str, Any] | None
    timeline: list[dict[str, Any]]
    trigger_id: str | None
    started_at: float
    wake_at: float | None
    effects: list[Effect]
    modules: list[Module]


class Receipt(Reply):
    space: str | None
    record: dict[str, Any] | None
    """Both are null for the moment that a quick run is under way."""
    timeline: list[dict[str, Any]]
    no_journal: str | None
    """Why this device has no trace of it."""


class Replay(Model):
    matches: bool
    value: Any
    difference: str | None


class Cancellation(Model):
    result: Literal["requested", "already_completed"]


@router.post("/run")
async def run(device: TheDevice, caller: TheCaller, body: requests.RunRequest) -> Outcome:
    """A guest's fault is a 200, with `error` set."""
    return Outcome(**_outcome(await requests.start(device.engine, caller, body)))


@router.get("/runs/{trace_ref}", response_model=Trace)
async def trace(device: TheDevice, trace_ref: str) -> Response:
    found = await device.engine.load(trace_ref)
    receipt = await device.store.read(lambda snapshot: receipts.find(snapshot, found.id))
    head = _outcome(found) | {
        "program": found.spec.program,
        "args": values.load(found.spec.args),
        "globals": values.load(found.spec.globals),
        "limits": dict(zip(("fuelPerRun", "timeoutS", "memoryMb"), found.spec.budget, strict=True)),
        "progress": receipt and receipt[1].fields.get("progress"),
        "timeline": receipts.timeline(receipt[1].fields) if receipt else [],
        "triggerId": found.caller.trigger,
        "startedAt": found.started_at,
        "wakeAt": found.wake_at,
        "modules": [{"name": s.name, "digest": s.digest, "source": s.text} for s in found.program.sources.values()],
    }
    # Entries go out as they were journaled. A refused input may be too deep to parse.
    effects = ",".join(map(_effect, found.journal, found.spans))
    return Response(f'{values.dump(head)[:-1]},"effects":[{effects}]}}', media_type="application/json")


@router.get("/runs/{trace_ref}/receipt")
async def read_receipt(device: TheDevice, trace_ref: str) -> Receipt:
    """What every device knows of a run, wherever it ran."""

    def work(snapshot: Snapshot) -> Receipt:
        lack = (
            None if tables.exists(snapshot.sql, trace_ref) else receipts.not_here(snapshot, trace_ref, device.peer_id)
        )
        if found := receipts.find(snapshot, trace_ref):
            (dataset, record), why = found, lack.message if lack else None
            stages = receipts.timeline(record.fields)
            return Receipt(space=dataset.space, record=record.visible(), timeline=stages, no_journal=why)
        if lack:
            raise lack
        return Receipt(space=None, record=None, timeline=[], no_journal=None)

    return await device.store.read(work)


@router.post("/runs/{trace_ref}/replay")
async def replay_run(device: TheDevice, trace_ref: str) -> Replay:
    """Execute the run again from its journal. Nothing is performed."""
    value, difference = await replay(device.engine.context.sandbox, await device.engine.load(trace_ref))
    return Replay(matches=difference is None, value=values.load(value), difference=difference)


@router.post("/runs/{trace_ref}/cancel")
async def cancel_run(device: TheDevice, caller: TheCaller, trace_ref: str) -> Cancellation:
    """Once its device has the request, the run performs no further effect."""
    return Cancellation(result=await device.store.write(lambda tx: device.stops.request(tx, caller, trace_ref)))


def _outcome(run: Run) -> dict[str, Any]:
    return {
        "status": run.status,
        "value": values.load(run.result.value),
        "error": run.result.error,
        "output": run.result.output,
        "traceRef": run.id,
        "durationMs": round(run.duration_ms, 1),
        "fuelUsed": run.result.fuel_steps,
    }


def _effect(entry: Entry, span: Span) -> str:
    output, error = (entry.output, "null") if entry.ok else ("null", json.dumps(entry.output))
    times = f'"startedAt":{span.began},"durationMs":{max(0, round(1000 * (span.ended - span.began), 1))}'
    return f'{{"effect":{json.dumps(entry.effect)},"input":{entry.input},"output":{output},"error":{error},{times}}}'
