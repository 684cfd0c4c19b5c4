"""Durable work: what an attempt asks of the host, and the host side of work@v1."""

from dataclasses import replace
from typing import Any

from tickwell.records import programs
from tickwell.records.triggers import kinds
from tickwell.records.triggers.definition import ProgramSpec
from tickwell.runs.effect import Call, Effect, Input, Read, Write
from tickwell.runs.work import attempts, ledger
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput
from tickwell_spaces.store import Store
from tickwell_spaces.transaction import Transaction


class Enqueue(Input):
    program: ProgramSpec
    intent: Any = None
    key: ledger.Key | None = None
    at: float | None = None


def effects(store: Store, device: str) -> dict[str, Effect]:
    async def is_cancelled(call: Call) -> bool:
        if not call.spec.is_work:
            raise BadInput("work.not_work", "This run is no attempt at durable work.")
        return await store.read(lambda snapshot: ledger.is_cancel_requested(snapshot, call.spec.space, call.spec.key))

    async def begin(call: Call, _: Input) -> str:
        mode = "first" if call.spec.attempt == 1 else "redrive"
        return values.dump({"mode": mode, "key": call.spec.key, "cancelled": await is_cancelled(call)})

    async def cancelled(call: Call, _: Input) -> str:
        return values.dump(await is_cancelled(call))

    async def commit(_call: Call, _: Input) -> str:
        return "null"

    def enqueue(tx: Transaction, call: Call, request: Enqueue) -> object:
        caller, spec = call.caller, call.spec
        if request.key and ledger.is_repeat(tx, spec.space, request.key, request.program):
            return ledger.id_for(spec.space, request.key)  # It requests nothing, so it counts towards no rate.
        programs.find(tx, spec.space, request.program)
        attempts.require_room(tx, caller.depth, chain := caller.chain or spec.key)
        at = None if request.at is None else kinds.instant("at", request.at)
        wanted = ledger.Request(request.program, request.intent, device, spec.grants, at=at, autonomy=caller.autonomy)
        wanted = replace(wanted, depth=caller.depth, chain=chain, trigger=caller.trigger, path=caller.path)
        return ledger.request(tx, spec.space, wanted, request.key or "\0" + call.new_id(""))

    return {
        attempts.BEGIN: Read(Input, begin),
        "work.cancelled": Read(Input, cancelled),
        attempts.COMMIT: Read(Input, commit),
        "work.enqueue": Write(Enqueue, enqueue),
    }
