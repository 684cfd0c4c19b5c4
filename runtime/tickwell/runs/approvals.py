"""Asking a person before an effect.

A request is a record, bound to a run, a position in its journal and an input. Any device may add an answer to it.
Only the device that has the run writes the outcome, taking the first answer that it sees.
"""

from collections.abc import Callable
from typing import Any, Literal, cast

from tickwell import limits
from tickwell.features.agent import replies
from tickwell.records import datasets
from tickwell.records.authority import Caller, denied
from tickwell.runs import tables
from tickwell.runs.effect import Question
from tickwell.runs.run import Run
from tickwell.sandbox.protocol import WantsEffect
from tickwell_spaces import ids, values
from tickwell_spaces.errors import BadInput, NotFound, TooLarge, excerpt
from tickwell_spaces.layout import Shape
from tickwell_spaces.record import Dataset, Record, Stamp
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

Decision = Literal["approve", "deny"]

_ANSWER, _OUTCOME = "$answer:", "$outcome"


def view(record: Record) -> Fields:
    outcome = cast(dict[str, Any], record.fields.get(_OUTCOME) or {})
    answers = [
        {"device": device, "decision": decision, "tooLate": bool(outcome) and outcome.get("device") != device}
        for device, decision in _answers(record)
    ]
    status = outcome.get("status") or ("answered" if answers else "pending")
    return record.visible() | {"status": status, "answers": cast(values.Json, answers)}


SHAPE = Shape(view, order_by="ts")


def ask(tx: Transaction, run: Run, wanted: WantsEffect, device: str, pose: Callable[[], Question]) -> float | None:
    """None if it has been approved. Otherwise the request is made, and this is when it expires."""
    dataset, request_id = _place(run)
    payload, record = values.load(wanted.input), tx.live(dataset, request_id)
    if record and record.fields["effect"] == wanted.effect and values.same(record.fields.get("input"), payload):
        if view(record)["status"] != "approved":
            return cast(float, record.fields["expiresAt"])
        if (agreed := _terms(record.fields.get("preview"))) and agreed != _terms(pose().preview):
            raise BadInput("approval.outdated", "What it would do has changed since it was shown, so it was not done.")
        return None
    if record or values.size(payload) > limits.fact_bytes_max:
        raise TooLarge("approval.too_large", f"A person can be shown {limits.fact_bytes_max:,} bytes of input at most.")
    fields: Fields = {"ts": tx.now, "traceRef": run.id, "effect": wanted.effect, "input": payload, "device": device}
    question = pose()
    fields |= {"program": run.spec.program, "expiresAt": tx.now + question.patience_s}
    rare: Fields = {"triggerId": run.caller.trigger, "preview": question.preview, "claim": question.is_claim}
    fields |= {name: value for name, value in rare.items() if value}
    if values.size(fields) > limits.record_bytes_max:
        raise TooLarge("approval.too_large", "What it would do is too long to show to a person.")
    tx.set(dataset, request_id, fields)
    plainly = f"Let {run.spec.program} perform {wanted.effect} with {wanted.input}"
    replies.ask(tx, run, request_id, question.preview or plainly)
    return tx.now + question.patience_s


def answer(tx: Transaction, caller: Caller, device: str, request_id: str, decision: Decision) -> str:
    """Gives the request's space."""
    if caller.kind != "person":
        raise denied("Only a person can answer an approval.")
    for dataset in tx.datasets(datasets.APPROVALS):
        if record := tx.live(dataset, request_id):
            status = "expired" if tx.now >= cast(float, record.fields["expiresAt"]) else "pending"
            if (status := status if (shown := view(record)["status"]) == "pending" else str(shown)) != "pending":
                raise BadInput("approval.too_late", f"It is too late: that request is already {status}.")
            tx.set(dataset, request_id, {_ANSWER + device: decision})
            return dataset.space
    raise NotFound("approval.not_found", f"There is no request {excerpt(request_id)}. See `tickwell approvals`.")


def decide(tx: Transaction, run: Run) -> str:
    """Close the request that a run waits on, now that it is answered, has expired, or is no longer wanted."""
    dataset, request_id = _place(run)
    if not (record := tx.live(dataset, request_id)):
        return "expired"
    if not record.fields.get(_OUTCOME):
        outcome: Fields = {"status": "withdrawn" if tables.stop_state(tx.sql, run.id)[1] else "expired"}
        if outcome["status"] == "expired" and tx.now < cast(float, record.fields["expiresAt"]) and _answers(record):
            device, decision = _answers(record)[0]
            outcome = {"status": "approved" if decision == "approve" else "denied", "device": device}
        tx.put(dataset, record := record.edited({_OUTCOME: outcome, "endedAt": tx.now}, tx.stamp(record)))
    return str(view(record)["status"])


def withdraw(tx: Transaction, space: str, run_id: str) -> None:
    """Close the open request of a run that is lost. An outcome that the run's own device wrote wins the merge."""
    dataset = datasets.on_anchor(space, datasets.APPROVALS)
    for request_id in tx.ids_where(dataset, "traceRef", run_id):
        if (record := tx.live(dataset, request_id)) and not record.fields.get(_OUTCOME):
            tx.put(dataset, closed(record, "withdrawn", tx.now, record.stamps["effect"] + "0"))


def closed(request: Record, status: str, at: float, stamp: Stamp) -> Record:
    """A request whose run is gone, with this outcome unless it has one."""
    outcome: Fields = {_OUTCOME: {"status": status}, "endedAt": at}
    return request if request.fields.get(_OUTCOME) else request.edited(outcome, stamp)


def follower(note_wake: Callable[[float], None]) -> Callable[[Transaction, Dataset, Record], None]:
    def follow(tx: Transaction, _: Dataset, record: Record) -> None:
        run_id = str(record.fields.get("traceRef"))
        if _answers(record) and not record.fields.get(_OUTCOME) and tables.status(tx.sql, run_id) == "awaiting_human":
            tables.hasten(tx.sql, run_id, 0)
            note_wake(0)

    return follow


def _terms(preview: values.Json) -> str:
    return str(preview or "").partition("\n")[2]


def _place(run: Run) -> tuple[Dataset, str]:
    return datasets.on_anchor(run.spec.space, datasets.APPROVALS), ids.derive("approval", run.id, len(run.journal))


def _answers(record: Record) -> list[tuple[str, str]]:
    names = sorted((name for name in record.fields if name.startswith(_ANSWER)), key=record.stamps.__getitem__)
    return [(name.removeprefix(_ANSWER), str(record.fields[name])) for name in names]
