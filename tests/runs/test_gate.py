"""Outside calls, and asking a person first."""

import pytest

from tests.support.outside import Outsider
from tests.support.waiting import until
from tickwell import limits
from tickwell.records.authority import PERSON, Caller
from tickwell.runs import approvals
from tickwell.runs.replay import replay
from tickwell_spaces.errors import BadInput, Denied

CALL = 'effect("test.call")'
WRITE = 'c.upsert_record(space, anchor, "notes", "a", {"n": 1})'


async def answer(rig, decision, caller=PERSON):
    request = (await rig.query("agent_approvals"))[-1]
    await rig.device.store.write(lambda tx: approvals.answer(tx, caller, rig.peer, request["id"], decision))


async def test_an_unanswered_call_is_never_repeated_even_by_a_retry(rig):
    outsider = Outsider(rig, hold=1)
    await rig.deploy("job@v1", f"def main(args):\n    {CALL}")
    await rig.upsert({"job": rig.reminder("", 0, program="job@v1", retry={})})
    await until(lambda: outsider.keys)
    await rig.restart()
    outsider.plug_into(rig)
    await rig.advance(3600)
    assert (await rig.statuses("job"), len(outsider.keys)) == (["interrupted"], 1)
    assert "test.call had begun, and the outcome of that is unknown" in (await rig.trigger("job"))["lastError"]


async def test_runs_that_wait_on_calls_hold_no_worker(rig):
    count = 3 * limits.busy_workers_max
    outsider = Outsider(rig, hold=count)
    source = f"[now() for _ in range(30)]\n[{CALL}, {CALL}]"  # Enough effects to need a worker of its own.
    runs = [await rig.run(source, wait=False) for _ in range(count)]
    await until(lambda: len(outsider.keys) == count)
    outsider.release()
    await rig.settle()
    assert len(set(outsider.keys)) == 2 * count
    assert (await replay(rig.device.sandbox, await rig.device.engine.load(runs[0].id))).difference is None


async def test_each_mutation_waits_for_its_own_approval_across_a_restart(rig):
    run = await rig.run(f'c.chat_send(space, chat, {{"text": "hi"}})\n{WRITE}\n{CALL}', autonomy="confirm")
    [request] = await rig.query("agent_approvals")
    assert (run.status, request["effect"], request["input"]["records"]) == (
        "awaiting_human",
        "any.upsert",
        [{"id": "a", "fields": {"n": 1}}],
    )
    await rig.restart()
    outsider = Outsider(rig)
    assert (await rig.said(), await rig.query("notes")) == (["hi"], [])
    with pytest.raises(Denied):
        await answer(rig, "approve", Caller("tokenless", space=rig.space))

    await answer(rig, "approve")
    await rig.settle()
    assert (len(await rig.query("notes")), outsider.keys) == (1, [])
    await answer(rig, "deny")
    await rig.settle()
    assert ((await rig.device.engine.load(run.id)).status, outsider.keys) == ("denied", [])


@pytest.mark.limit("approval_seconds")
async def test_a_request_expires_into_denied_and_a_cancelled_run_withdraws_its_own(rig):
    expiring, cancelled = [await rig.run(WRITE, autonomy="confirm") for _ in range(2)]
    await rig.cancel_run(cancelled.id)
    await rig.settle()
    await rig.advance(limits.approval_seconds)
    found = {request["traceRef"]: request["status"] for request in await rig.query("agent_approvals")}
    assert found == {expiring.id: "expired", cancelled.id: "withdrawn"}
    assert (await rig.device.engine.load(expiring.id)).status == "denied"
    with pytest.raises(BadInput, match="too late"):
        await answer(rig, "approve")


async def test_a_plain_reminder_never_waits(rig):
    fields = rig.reminder("pill", 0)
    assert (
        await rig.run(f'c.upsert_record(space, anchor, "agent_triggers", "r", {fields})', autonomy="confirm")
    ).status == "ok"
    await rig.settle()
    assert await rig.said() == ["pill"]


async def test_any_device_answers_and_a_later_answer_shows_as_too_late(house):
    laptop, server, phone = [await house.add(name) for name in ("laptop", "server", "phone")]
    await server.run(WRITE, autonomy="confirm")
    await house.settle()
    await house.stop(phone)
    await answer(laptop, "approve")
    await until(lambda: laptop.query("notes"))
    await house.settle()
    for rig in (laptop, server):
        await house.stop(rig)
    await house.start(phone)
    await answer(phone, "deny")
    await house.start(server)
    [request] = await server.query("agent_approvals")
    answers = {each["device"]: each["tooLate"] for each in request["answers"]}
    assert (request["status"], answers) == ("approved", {laptop.peer: False, phone.peer: True})
