"""Attempts at durable work. Each is a run of `shims/durable.star`, which calls the program.

A running attempt has a deadline, which is its run's wake time. Once that has passed and another attempt has taken its
place, none of its commits goes through. An attempt's end and its work's settlement are one transaction.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import resources
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from tickwell import limits
from tickwell.records import datasets, fleet
from tickwell.records.authority import Lineage, denied
from tickwell.records.requests import Id
from tickwell.records.triggers import permissions
from tickwell.records.triggers.definition import ProgramSpec
from tickwell.records.triggers.options import Retry
from tickwell.runs.run import Run, RunSpec, WorkAttempt, default_budget
from tickwell.runs.work import ledger
from tickwell.runs.work.ledger import Request
from tickwell.sandbox.program import Source
from tickwell.sandbox.protocol import Entry
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput, Refusal, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.transaction import Transaction

BEGIN, COMMIT = "work.begin", "work.commit"

_BACK_OFF = Retry.parse({"backoffS": 1})


class Redrive(NamedTuple):
    spec: RunSpec
    at: float


class _Fact(Model):
    kind: Id
    data: Any


class _Staged(Model):
    program: ProgramSpec
    intent: Any


class _Settlement(Model):
    facts: Annotated[list[_Fact], Field(max_length=limits.settlement_facts_max)]
    staged: Annotated[list[_Staged], Field(max_length=limits.settlement_facts_max)]
    cancelled: str | None
    result: Any


def driver(program: str) -> Source:
    """Returns the script that calls a durable program. `program` is a checked spec, so it is safe to splice."""
    return Source("durable.star", f'program = use("{program}")\n{_driver_text()}')


def first_attempt(tx: Transaction, space: str, work_id: str, request: Request) -> RunSpec:
    return RunSpec(
        cause=WorkAttempt(needs_lease=request.owner.startswith(fleet.ONE_OF)),
        space=space,
        key=work_id,
        program=request.program,
        args=values.dump({"intent": request.intent}),
        budget=default_budget(tx),
        grants=request.grants,
        autonomy=request.autonomy,
        run_by="work",
        lineage=Lineage(request.depth, request.chain, request.path, request.trigger),
    )


def numbered(tx: Transaction, device: str, spec: RunSpec, attempt: int) -> RunSpec:
    """Returns the spec of this attempt, or of a later one if an old copy of this home has forgotten making it."""
    receipts = datasets.on_anchor(spec.space, datasets.OTHER_RUNS)
    while tx.get(receipts, spec._replace(attempt=attempt).run_id(device)):
        attempt += 1
    return spec._replace(attempt=attempt)


def require_acquiring(journal: Sequence[Entry], effect: str) -> None:
    """Refuses an effect outside `acquire`. The refusal ends the run: it is no answer that a guest could catch."""
    if not journal and effect != BEGIN:
        raise BadInput("work.impure", f"parse_intent may perform no effect, and asked for {excerpt(effect)}.")
    if journal and journal[-1].effect == COMMIT:
        raise BadInput("work.impure", f"A commit may perform no effect, and asked for {excerpt(effect)}. Use acquire.")


def require_room(tx: Transaction, depth: int, chain: str, count: int = 1) -> None:
    """Holds the work that automation requests to the same depth and rate as its follow-up triggers."""
    if depth > limits.chain_depth_max:
        raise denied(f"This chain of work is over {limits.chain_depth_max:,} runs deep.")
    if max((permissions.count_link(tx, chain) for _ in range(count)), default=0) > limits.follow_ups_per_minute_max:
        raise denied(f"One chain may request {limits.follow_ups_per_minute_max} pieces of work a minute.")


def extend_deadline(tx: Transaction, spec: RunSpec, run_id: str | None, seconds: float) -> None:
    """Extends an attempt's deadline for a call that has a deadline of its own.

    It does nothing once a cancel or a stop has brought the deadline forward.
    """
    if not ledger.is_cancel_requested(tx, spec.space, spec.key):
        tx.sql.execute("UPDATE runs SET wake_at = wake_at + ? WHERE id = ? AND stop IS NULL", (seconds, run_id))


def conclude(tx: Transaction, device: str, run: Run) -> Redrive | None:
    """Settles the work of an attempt that has ended, or returns the attempt that is to follow."""
    space, work_id, attempt = run.spec.space, run.spec.key, run.spec.attempt
    if ledger.ending(tx, space, work_id) or not (request := ledger.requested(tx, space, work_id)):
        return None
    error = run.result.error or run.status
    if run.status == "ok":
        try:
            _settle(tx, space, work_id, request, _Settlement.parse(values.load(run.result.value)))
            return None
        except Refusal as refusal:
            error = f"The commit was rolled back. {refusal.message}"
    was_acquiring = bool(run.journal) and run.journal[-1].effect != COMMIT
    may_pass = run.status in ("interrupted", "cancelled") or (run.status == "error" and was_acquiring)
    if run.status == "cancelled":
        ledger.request_cancel(tx, space, work_id)
    cancelling = ledger.is_cancel_requested(tx, space, work_id)
    failure: values.Fields = {"error": error, "attempt": attempt, "traceRef": run.id}
    if not may_pass or attempt >= request.attempts + cancelling:  # Committing a cancellation takes an attempt.
        ledger.end(tx, space, work_id, ledger.FAILED, failure, [], request.origin)
        return None
    if run.status != "cancelled":
        ledger.append(tx, space, work_id, f"{work_id}.{run.id}", ledger.ATTEMPT_FAILED, failure, request.origin)
    spec = numbered(tx, device, first_attempt(tx, space, work_id, request), attempt + 1)
    return Redrive(spec, tx.now + (0 if cancelling else _BACK_OFF.pause_s(attempt)))


def _settle(tx: Transaction, space: str, work_id: str, request: Request, settlement: _Settlement) -> None:
    """Writes a commit's facts and requests its staged work. Whatever can refuse comes before the first fact."""
    for own in settlement.facts:
        if own.kind.startswith("work."):
            raise BadInput("work.reserved_kind", f"The kind {excerpt(own.kind)} is the runtime's. Choose another.")
    child = replace(request, at=None, depth=request.depth + 1, chain=request.chain or work_id)
    staged = [replace(child, program=each.program, intent=each.intent) for each in settlement.staged]
    for data in (settlement.result, *(own.data for own in settlement.facts), *(each.intent for each in staged)):
        ledger.require_size(data)
    if staged:
        require_room(tx, child.depth, child.chain or "", len(staged))
    for number, each in enumerate(staged):
        ledger.request(tx, space, each, f"\0staged {work_id} {number}")
    facts = [(own.kind, own.data) for own in settlement.facts]
    if settlement.cancelled:
        ledger.end(tx, space, work_id, ledger.CANCELLED, {"reason": settlement.cancelled}, facts, request.origin)
    else:
        ledger.end(tx, space, work_id, ledger.COMPLETED, {"result": settlement.result}, facts, request.origin)


@cache
def _driver_text() -> str:
    return resources.files("tickwell_shims").joinpath("durable.star").read_text("utf-8")
