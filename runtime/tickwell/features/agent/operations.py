"""A tool, called from outside a run: by an MCP client.

What the caller may do is done at once. What needs more authority becomes a run that waits for a person, and a program
is a run in any case.
"""

import asyncio
from typing import Any

from tickwell import limits
from tickwell.device import Device
from tickwell.features.agent import tool_run
from tickwell.features.agent.tools import table
from tickwell.features.agent.tools.programs import Try
from tickwell.features.agent.tools.tool import Looking, Reading, Result, Writing
from tickwell.records import datasets, settings
from tickwell.records.authority import Autonomy, Caller
from tickwell.records.triggers.definition import Limits
from tickwell.runs.linking import Linker
from tickwell.runs.run import Run, RunSpec, budget
from tickwell_spaces import ids, values
from tickwell_spaces.errors import Denied, NotFound, excerpt
from tickwell_spaces.query import Query
from tickwell_spaces.transaction import Transaction


async def offers(device: Device, caller: Caller) -> list[table.Offer]:
    return await device.store.read(lambda snapshot: table.offers(snapshot, caller, device.space))


async def call(device: Device, caller: Caller, name: str, payload: dict[str, Any], tz: str | None) -> Result:
    if not (tool := table.TOOLS.get(name)):
        program = next((offer.program for offer in await offers(device, caller) if offer.name == name), None)
        if not program:
            raise NotFound("tool.unknown", f"There is no tool {excerpt(name)}.")
        return await _as_run(device, caller, "run.actions", {"actions": [{"program": program, "args": payload}]})
    payload, sandbox = {"tz": tz} | payload, device.engine.context.sandbox
    given = tool.input.parse(payload)
    if isinstance(tool, Reading):
        return await tool.read(
            Looking(
                device.store,
                sandbox,
                caller,
                device.space,
                device.clock.now(),
                device.conditions,
                device.writer.presence,
            ),
            given,
        )
    if isinstance(tool, Writing):
        prepared = await tool.prepare(sandbox, given) if tool.prepare else given
        try:
            return await device.act(tool.write, caller, device.space, prepared)
        except Denied:
            return await _as_run(device, caller, f"tool.{name}", payload, "confirm")
    assert isinstance(given, Try)
    return await _as_run(device, caller, f"tool.{name}", payload, "confirm" if given.grants else "autonomous")


async def _as_run(
    device: Device, caller: Caller, effect: str, payload: Any, autonomy: Autonomy = "autonomous"
) -> Result:
    if autonomy == "confirm" and (waiting := await _pending(device, effect, payload)):
        return waiting
    key, args = ids.dated(device.clock.now(), ids.fresh()), values.dump({"effect": effect, "input": payload})

    def begin(tx: Transaction) -> Run:
        terms = (budget(Limits(), settings.defaults(tx)), (), autonomy, caller.depth, caller.kind)
        spec = RunSpec(device.space, key, tool_run.PROGRAM, args, "{}", *terms, asked_at=tx.now)
        return device.engine.begin_named(tx, Linker(tx), spec)

    submitted = asyncio.ensure_future(device.engine.submit(begin, wait=True))
    ended = asyncio.Event()
    submitted.add_done_callback(lambda _: ended.set())
    try:
        await device.clock.wait(ended, limits.tool_wait_seconds)
        run = submitted.result() if submitted.done() else await device.engine.load(key)
    finally:
        submitted.cancel()
    if run.status == "awaiting_human" and (waiting := await _pending(device, effect, payload)):
        return waiting
    return _result(run)


async def _pending(device: Device, effect: str, payload: Any) -> Result | None:
    wanted = Query(filter={"status": "pending", "effect": effect, "program": tool_run.PROGRAM})
    for asked in (await device.store.query(datasets.on_anchor(device.space, datasets.APPROVALS), wanted)).records:
        if values.same(asked["input"], payload):
            advice = f"Nothing is done yet. Ask the person to run: tickwell approve {asked['id']}"
            named = {"approvalId": asked["id"], "runId": asked["traceRef"]}
            return {
                "status": "awaiting_approval",
                "action": str(asked["preview"]).partition("\n")[0],
                **named,
                "next": advice,
            }
    return None


def _result(run: Run) -> Result:
    if run.status != "ok":
        advice = {"error": run.result.error} if run.result.error else {"next": "It is under way. `runs` will say more."}
        return {"status": run.status, "runId": run.id, **advice}
    return tool_run.result(run)
