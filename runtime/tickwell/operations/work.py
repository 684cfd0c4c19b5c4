"""Durable work as a caller sees it: request it, cancel it, and learn how it ended."""

import asyncio
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from tickwell import limits
from tickwell.device import Device
from tickwell.records import fleet, programs, settings
from tickwell.records.authority import Autonomy, Caller, Grants
from tickwell.records.requests import Id
from tickwell.records.triggers import kinds
from tickwell.records.triggers.definition import Limits, ProgramSpec
from tickwell.runs import gate, tables
from tickwell.runs.linking import Linker
from tickwell.runs.run import WORK, budget
from tickwell.runs.work import attempts, ledger
from tickwell.runs.work.ledger import State
from tickwell.sandbox.pool import IdleHost
from tickwell.sandbox.process import Job
from tickwell.sandbox.protocol import Failed, WantsEffect
from tickwell_spaces import catalog, ids, values
from tickwell_spaces.errors import BadInput, Unavailable
from tickwell_spaces.models import Model
from tickwell_spaces.transaction import Change, Transaction

__all__ = ["Cancellation", "Enqueue", "State", "cancel", "enqueue", "settled", "state"]

Cancellation = Literal["cancelled", "requested", "already_completed"]

_SETTLING_S = 10


class Enqueue(Model):
    program: ProgramSpec
    intent: Any
    key: ledger.Key | None = None
    """A repeated key gives the same work, and requests nothing more."""
    at: float | None = None
    on: Id | None = None
    """A device, or `any:GROUP`. By default, this device."""
    grants: Grants = []
    autonomy: Autonomy = "autonomous"
    attempts: Annotated[int, Field(ge=1, le=limits.retry_attempts_max)] = limits.work_attempts_default


class _Parsing(IdleHost):
    """A host that lets an attempt get as far as the end of `parse_intent`, or its first library."""

    async def perform(self, wanted: WantsEffect) -> None:
        try:
            attempts.require_acquiring([], wanted.effect)
        except BadInput as refusal:
            raise BadInput("work.invalid_intent", refusal.message) from None


async def enqueue(device: Device, caller: Caller, space: str, request: Enqueue) -> str:
    """Gives the work's id, once the request is on disk. An intent that its program refuses leaves nothing."""
    caller.require_space(space)
    caller.require(request.grants, "This work")
    caller.require_autonomy(gate.once_started(request.autonomy), "This work")
    ledger.require_size(request.intent)
    grants, key = tuple(sorted(set(request.grants))), request.key or ids.fresh()
    at = None if request.at is None else kinds.instant("at", request.at)

    def link(tx: Transaction) -> Job | None:
        catalog.require_space(tx, space)
        if ledger.is_repeat(tx, space, key, request.program):
            return None
        programs.find(tx, space, request.program)
        program = Linker(tx).loose(space, attempts.driver(request.program), grants)
        return Job(program, values.dump({"intent": request.intent}), "{}", [], budget(Limits(), settings.defaults(tx)))

    job = await device.store.write(link)
    if job and isinstance(report := await device.engine.context.sandbox.run(_Parsing(job)), Failed):
        raise BadInput("work.invalid_intent", report.error[: limits.run_error_chars_max])
    wanted = ledger.Request(
        request.program, request.intent, device.peer_id, grants, request.attempts, at, request.autonomy
    )

    def store(tx: Transaction) -> str:
        is_repeat = ledger.is_repeat(tx, space, key, request.program)  # Again: another request may have come between.
        if (owner := fleet.load(tx).owner(request.on) if request.on else device.peer_id).startswith(fleet.EACH_OF):
            raise BadInput("request.invalid", "A piece of work is done once. Write any:GROUP, not all:GROUP.")
        return ledger.id_for(space, key) if is_repeat else ledger.request(tx, space, replace(wanted, owner=owner), key)

    return await device.store.write(store)


async def cancel(device: Device, caller: Caller, space: str, work_id: str) -> Cancellation:
    """`cancelled` if it never acquires. `requested` if an attempt may yet complete it, here or on another device."""
    caller.require_space(space)

    def work(tx: Transaction) -> Cancellation:
        status, wanted = ledger.fold(tx, space, work_id).status, ledger.requested(tx, space, work_id)
        caller.require(wanted.grants if wanted else (), "Cancelling this work")
        if status != "pending":
            return "cancelled" if status == "cancelled" else "already_completed"
        ledger.request_cancel(tx, space, work_id)
        attempts = [tables.status(tx.sql, run_id) for run_id in tables.unended(tx.sql, space, WORK, work_id)]
        return "cancelled" if attempts == ["queued"] else "requested"

    if (result := await device.store.write(work)) != "cancelled":
        return result
    try:
        async with asyncio.timeout(_SETTLING_S):
            return "cancelled" if (await settled(device, space, work_id)).status == "cancelled" else "already_completed"
    except (TimeoutError, Unavailable):
        return "requested"


async def state(device: Device, space: str, work_id: str) -> State:
    return await device.store.read(lambda snapshot: ledger.fold(snapshot, space, work_id))


async def settled(device: Device, space: str, work_id: str) -> State:
    """Wait, however long it takes, for the work's terminal fact. It is refused if the device stops first."""
    ended, terminal_id = asyncio.Event(), f"{work_id}.end"

    def note(changes: list[Change]) -> None:
        if any(change.record.id == terminal_id for change in changes):
            ended.set()

    stopping = asyncio.ensure_future(device.stopping.wait())
    stopping.add_done_callback(lambda _: ended.set())
    try:
        with device.store.listening(note):
            while (found := await state(device, space, work_id)).status == "pending":
                await ended.wait()
                ended.clear()
                if device.stopping.is_set():
                    raise Unavailable(
                        "device.stopped", "The device has stopped. Open it again, and the work carries on."
                    )
            return found
    finally:
        stopping.cancel()
