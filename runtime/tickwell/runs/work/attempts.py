"""Durable work on the run engine. Each attempt is a run of `shims/durable.star`, which calls the program.

A queued run is only a cursor: `Cursors` makes one from the ledger whenever open work of this device's has none. A
running attempt is a *claim*, whose token is its run's id and whose deadline is its wake time. Once it is superseded,
none of its commits goes through. The attempt's end and the settlement are one transaction.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib import resources
from typing import Annotated, Any, Protocol

from pydantic import Field

from tickwell import limits
from tickwell.records import datasets, fleet, settings
from tickwell.records.authority import denied
from tickwell.records.requests import Id
from tickwell.records.triggers import permissions
from tickwell.records.triggers.definition import Limits, ProgramSpec, Retry
from tickwell.runs import tables
from tickwell.runs.run import WORK, Run, RunSpec, budget
from tickwell.runs.work import ledger
from tickwell.runs.work.ledger import Request
from tickwell.sandbox.program import Source
from tickwell.sandbox.protocol import Entry
from tickwell.scheduler.leases import pending
from tickwell.scheduler.leases.pending import PendingLease
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput, Refusal, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction

BEGIN, COMMIT = "work.begin", "work.commit"

MIGRATIONS = [["CREATE TABLE open_work (space TEXT, id TEXT, PRIMARY KEY (space, id)) WITHOUT ROWID"]]

_BACK_OFF = Retry.parse({"backoffS": 1})


class Queue(Protocol):
    @property
    def device(self) -> str: ...

    @property
    def note_wake(self) -> Callable[[float], None]: ...

    def queue(self, tx: Transaction, spec: RunSpec, wake_at: float | None = None) -> Run: ...

    def hasten(self, tx: Transaction, run_id: str, by: float) -> None: ...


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


@cache
def _driver_text() -> str:
    return resources.files("tickwell_shims").joinpath("durable.star").read_text("utf-8")


def driver(program: str) -> Source:
    """`program` is a checked spec, so it is safe to splice."""
    return Source("durable.star", f'program = use("{program}")\n{_driver_text()}')


def require_acquiring(journal: Sequence[Entry], effect: str) -> None:
    """This ends the run. It is no answer that a guest could catch."""
    if not journal and effect != BEGIN:
        raise BadInput("work.impure", f"parse_intent may perform no effect, and asked for {excerpt(effect)}.")
    if journal and journal[-1].effect == COMMIT:
        raise BadInput("work.impure", f"A commit may perform no effect, and asked for {excerpt(effect)}. Use acquire.")


def require_room(tx: Transaction, depth: int, chain: str, count: int = 1) -> None:
    """Work that automation requests is bounded as its follow-ups are."""
    if depth > limits.chain_depth_max:
        raise denied(f"This chain of work is over {limits.chain_depth_max:,} runs deep.")
    if max((permissions.count_link(tx, chain) for _ in range(count)), default=0) > limits.follow_ups_per_minute_max:
        raise denied(f"One chain may request {limits.follow_ups_per_minute_max} pieces of work a minute.")


def extend_deadline(tx: Transaction, spec: RunSpec, run_id: str | None, seconds: float) -> None:
    """For a call that has a deadline of its own. One that a cancel or a stop has brought forward stays."""
    if not ledger.is_cancel_requested(tx, spec.space, spec.key):
        tx.sql.execute("UPDATE runs SET wake_at = wake_at + ? WHERE id = ? AND stop IS NULL", (seconds, run_id))


def conclude(tx: Transaction, queue: Queue, run: Run) -> None:
    """An attempt has ended: settle its work, or redrive it."""
    space, work_id, attempt = run.spec.space, run.spec.key, run.spec.attempt
    if ledger.ending(tx, space, work_id) or not (wanted := ledger.requested(tx, space, work_id)):
        return None
    error = run.result.error or run.status
    if run.status == "ok":
        try:
            return _settle(tx, space, work_id, wanted, _Settlement.parse(values.load(run.result.value)))
        except Refusal as refusal:
            error = f"The commit was rolled back. {refusal.message}"
    was_acquiring = bool(run.journal) and run.journal[-1].effect != COMMIT
    may_pass = run.status in ("interrupted", "cancelled") or (run.status == "error" and was_acquiring)
    if run.status == "cancelled":
        ledger.request_cancel(tx, space, work_id)
    cancelling = ledger.is_cancel_requested(tx, space, work_id)
    failure: values.Fields = {"error": error, "attempt": attempt, "traceRef": run.id}
    if not may_pass or attempt >= wanted.attempts + cancelling:  # Committing a cancellation takes an attempt.
        return ledger.end(tx, space, work_id, ledger.FAILED, failure, [], wanted.origin)
    if run.status != "cancelled":
        ledger.append(tx, space, work_id, f"{work_id}.{run.id}", ledger.ATTEMPT_FAILED, failure, wanted.origin)
    _queue(tx, queue, space, work_id, wanted, attempt + 1, tx.now + (0 if cancelling else _BACK_OFF.pause_s(attempt)))
    return None


def _settle(tx: Transaction, space: str, work_id: str, wanted: Request, settlement: _Settlement) -> None:
    """Whatever can refuse comes before the first fact."""
    for own in settlement.facts:
        if own.kind.startswith("work."):
            raise BadInput("work.reserved_kind", f"The kind {excerpt(own.kind)} is the runtime's. Choose another.")
    child = replace(wanted, at=None, depth=wanted.depth + 1, chain=wanted.chain or work_id)
    staged = [replace(child, program=each.program, intent=each.intent) for each in settlement.staged]
    for data in (settlement.result, *(own.data for own in settlement.facts), *(each.intent for each in staged)):
        ledger.require_size(data)
    if staged:
        require_room(tx, child.depth, child.chain or "", len(staged))
    for number, each in enumerate(staged):
        ledger.request(tx, space, each, f"\0staged {work_id} {number}")
    facts = [(own.kind, own.data) for own in settlement.facts]
    if settlement.cancelled:
        ledger.end(tx, space, work_id, ledger.CANCELLED, {"reason": settlement.cancelled}, facts, wanted.origin)
    else:
        ledger.end(tx, space, work_id, ledger.COMPLETED, {"result": settlement.result}, facts, wanted.origin)


def take(tx: Transaction, queue: Queue, spec: RunSpec, is_redrive: bool) -> None:
    """This device has won a pool's work."""
    if wanted := ledger.requested(tx, spec.space, spec.key):
        _queue(tx, queue, spec.space, spec.key, wanted, 2 if is_redrive else 1, max(tx.now, wanted.at or 0))


def _order(tx: Transaction, space: str, work_id: str, wanted: Request) -> RunSpec:
    terms = (budget(Limits(), settings.defaults(tx)), wanted.grants, wanted.autonomy, wanted.depth, "work")
    spec = RunSpec(space, work_id, wanted.program, values.dump({"intent": wanted.intent}), "{}", *terms)
    spec = spec._replace(is_work=True, chain=wanted.chain, path=wanted.path, on_behalf=wanted.trigger)
    return spec._replace(needs_lease=wanted.owner.startswith(fleet.ONE_OF))


def _queue(tx: Transaction, queue: Queue, space: str, work_id: str, wanted: Request, attempt: int, at: float) -> None:
    spec = _order(tx, space, work_id, wanted)._replace(attempt=attempt)
    receipts = datasets.on_anchor(space, datasets.OTHER_RUNS)
    while tx.get(receipts, spec.run_id(queue.device)):  # An attempt that an old copy of this home does not remember.
        spec = spec._replace(attempt=spec.attempt + 1)
    queue.queue(tx, spec, at)


class WorkIndex:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    def follow(self, tx: Transaction, dataset: Dataset, record: Record) -> None:
        if record.deleted:
            return
        space, fact = dataset.space, ledger.fact(record)
        work_id = str(fact["workId"])
        if fact["terminal"]:
            tx.sql.execute("DELETE FROM open_work WHERE space = ? AND id = ?", (space, work_id))
            pending.drop(tx.sql, work_id)
            for run_id in tables.unended(tx.sql, space, WORK, work_id):
                tables.stop(tx.sql, [run_id], "Another attempt has settled this work.")
                self._queue.hasten(tx, run_id, 0)
        elif fact["kind"] == ledger.REQUESTED and not ledger.ending(tx, space, work_id):
            tx.sql.execute("INSERT OR IGNORE INTO open_work VALUES (?, ?)", (space, work_id))
            self._adopt(tx, space, work_id, attempt=1)
        elif fact["kind"] == ledger.CANCEL_REQUESTED:
            self._press(tx, space, work_id)
        if ledger.settlement_of(record) and (ending := ledger.ending(tx, space, work_id)):
            # Of two settlements the earlier stands, with its facts alone.
            for other in ledger.facts_of(tx, space, work_id) if fact["terminal"] else [record]:
                if ledger.settlement_of(other) > ledger.settlement_of(ending):
                    tx.put(dataset, Record(other.id, deleted=ledger.settlement_of(other)))

    def adopt_orphans(self, tx: Transaction) -> None:
        """After a revocation. The removed device may have begun, so these are redrives."""
        statement = f"""SELECT space, id FROM open_work WHERE NOT EXISTS (SELECT 1 FROM runs
            WHERE runs.space = open_work.space AND trigger = '{WORK}' AND key = open_work.id AND ended_at IS NULL)"""
        for space, work_id in tx.sql.execute(statement).fetchall():
            self._adopt(tx, space, work_id, attempt=2)

    def _adopt(self, tx: Transaction, space: str, work_id: str, attempt: int) -> None:
        wanted, device = ledger.requested(tx, space, work_id), self._queue.device
        if not wanted or tables.unended(tx.sql, space, WORK, work_id):
            return
        at = tx.now if ledger.is_cancel_requested(tx, space, work_id) else wanted.at or tx.now
        ranking = fleet.load(tx).candidates(work_id, wanted.owner, [])
        if wanted.owner.startswith(fleet.ONE_OF):
            if device in ranking and not pending.get(tx.sql, work_id):
                pending.put(tx.sql, PendingLease(_order(tx, space, work_id, wanted), ranking, max(at, tx.now)), at)
                self._queue.note_wake(at)
        elif device in ranking:
            _queue(tx, self._queue, space, work_id, wanted, attempt if wanted.owner == device else 2, at)

    def _press(self, tx: Transaction, space: str, work_id: str) -> None:
        """A cancel request brings a claim's deadline forward, and ends any wait."""
        pending.hasten(tx.sql, work_id, tx.now)
        self._queue.note_wake(0)
        for run_id in tables.unended(tx.sql, space, WORK, work_id):
            status = tables.status(tx.sql, run_id)
            if status not in ("queued", "running"):
                tables.stop(tx.sql, [run_id], "Its work was cancelled.")
            self._queue.hasten(tx, run_id, tx.now + limits.cancel_grace_seconds if status == "running" else 0)
