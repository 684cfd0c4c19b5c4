"""Performs a tool as a run, for a caller that is no run itself, so that the call can wait for a person."""

import asyncio
from typing import Any

from tickwell import limits
from tickwell.features.agent.tools.wording import Result
from tickwell.operations.context import Context
from tickwell.records import datasets
from tickwell.records.authority import Autonomy, Lineage
from tickwell.runs import approvals
from tickwell.runs.linking import Linker
from tickwell.runs.run import Direct, Run, RunSpec, default_budget
from tickwell_spaces import ids, values
from tickwell_spaces.errors import BadInput
from tickwell_spaces.transaction import Transaction

PROGRAM = "agent:effect@v1"


async def perform(context: Context, effect: str, payload: Any, autonomy: Autonomy = "autonomous") -> Result:
    """Returns the effect's result, or says that the run waits for a person or is still under way."""
    if autonomy == "confirm" and (waiting := await _awaiting_approval(context, effect, payload)):
        return waiting
    key, engine, caller = ids.dated(context.now, ids.fresh()), context.device.engine, context.caller

    def begin(tx: Transaction) -> Run:
        spec = RunSpec(
            cause=Direct(),
            space=context.space,
            key=key,
            program=PROGRAM,
            args=values.dump({"effect": effect, "input": payload}),
            budget=default_budget(tx),
            grants=(),
            autonomy=autonomy,
            run_by=caller.kind,
            lineage=Lineage(caller.depth),
            asked_at=tx.now,
        )
        return engine.begin_named(tx, Linker(tx), spec)

    submitted, ended = asyncio.ensure_future(engine.submit(begin, wait=True)), asyncio.Event()
    submitted.add_done_callback(lambda _: ended.set())
    try:
        await context.device.clock.wait(ended, limits.tool_wait_seconds)
        run = submitted.result() if submitted.done() else await engine.load(key)
    finally:
        submitted.cancel()
    if run.status == "awaiting_human" and (waiting := await _awaiting_approval(context, effect, payload)):
        return waiting
    if run.status == "ok":
        return result(run)
    advice = {"error": run.result.error} if run.result.error else {"next": "It is under way. `runs` will say more."}
    return {"status": run.status, "runId": run.id, **advice}


def result(run: Run) -> Result:
    """Returns what the tool gave, or raises its refusal, once the run has ended `ok`."""
    answer: Any = values.load(run.result.value)
    if not answer["ok"]:
        raise BadInput.from_text(answer["error"])
    given: Result = answer["value"][0] if isinstance(answer["value"], list) else answer["value"]
    return given


async def _awaiting_approval(context: Context, effect: str, payload: Any) -> Result | None:
    """Describes the open approval for this very call, if there is one."""
    dataset = datasets.on_anchor(context.space, datasets.APPROVALS)
    for asked in await context.read(lambda snapshot: approvals.pending(snapshot, dataset)):
        if (asked.program, asked.effect) == (PROGRAM, effect) and values.same(asked.input, payload):
            advice = f"Nothing is done yet. Ask the person to run: tickwell approve {asked.id}"
            named = {"approvalId": asked.id, "runId": asked.run_id}
            return {"status": "awaiting_approval", "action": asked.summary, **named, "next": advice}
    return None
