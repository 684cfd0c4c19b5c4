"""Durable work: one terminal fact, whatever happens."""

import itertools
import shutil

import pytest

from tests.runs.test_kills import LATER, dies_at
from tests.support.clock import FakeClock
from tests.support.outside import Outsider
from tests.support.rig import Rig
from tests.support.waiting import until
from tickwell import limits
from tickwell.home import Home
from tickwell.operations import devices, work
from tickwell.records.authority import Caller
from tickwell_spaces.errors import BadInput, Denied

PROGRAM = """
def parse_intent(payload):
    return {"n": payload["n"]}

def acquire(intent, ctx):
    %s
    return {"n": intent["n"], "mode": ctx.mode}

def commit(outcome, tx):
    tx.append("done", outcome)
    %s
    return outcome["n"]

def commit_cancelled(reason, tx):
    tx.append("undone", reason)
"""
CALL = 'effect("test.call")'


async def submit(rig, acquire="pass", commit="pass", **options):
    await rig.deploy("job@v1", PROGRAM % (acquire, commit))
    request = work.Enqueue.parse({"program": "job@v1", "intent": {"n": 1}} | options)
    return await rig.enqueue(request)


async def kinds(rig, work_id):
    return [fact["kind"].removeprefix("work.") for fact in await rig.query("ledger", filter={"workId": work_id})]


async def cancel(rig, work_id):
    return (await rig.act(work.cancel_work, work_id)).result


async def test_it_settles_with_its_facts_and_staged_work_and_a_key_names_one_piece(rig):
    first = await submit(rig, commit='[tx.enqueue("job@v1", {"n": 2}) for _ in range(outcome["n"] % 2)]', key="k")
    await rig.settle()
    assert await submit(rig, key="k") == first
    assert await kinds(rig, first) == ["requested", "done", "completed"]
    assert [fact["data"]["n"] for fact in await rig.query("ledger", filter={"kind": "done"})] == [1, 2]
    assert ((await rig.act(work.settled, first)).result, await cancel(rig, first)) == (
        1,
        "already_completed",
    )


async def test_a_refused_intent_leaves_nothing_and_a_staged_one_blocks_no_other(rig):
    with pytest.raises(BadInput, match=r"job@v1:3"):
        await submit(rig, intent={})
    assert await rig.query("ledger") == []
    await rig.run('w = use("work@v1")\n[w.enqueue("job@v1", intent) for intent in ({}, {"n": 1})]')
    await rig.settle()
    endings = await rig.query("ledger", filter={"terminal": True})
    assert sorted(fact["kind"] for fact in endings) == ["work.completed", "work.failed"]


@pytest.mark.parametrize(
    ("commit", "cause"),
    [
        ("now()", "time.now"),
        ('try_effect("time.now")', "time.now"),
        ('tx.append("work.completed")', "the runtime's"),
        ("1 // 0", "zero"),
    ],
)
async def test_a_faulty_commit_is_rolled_back_and_not_redriven(rig, commit, cause):
    work_id = await submit(rig, commit=commit)
    assert cause in (await rig.act(work.settled, work_id)).error
    assert await kinds(rig, work_id) == ["requested", "failed"]


async def test_a_failing_acquire_is_redriven_under_one_key_with_back_off_up_to_its_cap(rig):
    outsider, began = Outsider(rig), rig.clock.wall
    work_id = await submit(rig, f'{CALL}\n    fail("no")', attempts=3)
    await rig.settle()
    for _ in range(8):
        await rig.advance(1)
    assert await kinds(rig, work_id) == ["requested", "attempt_failed", "attempt_failed", "failed"]
    assert [run["ts"] - began for run in await rig.query("agent_runs")] == [0, 1, 3]
    assert (len(outsider.keys), len(set(outsider.keys))) == (3, 1)


@pytest.mark.limit("work_claim_seconds")
async def test_a_superseded_attempt_writes_nothing(rig):
    outsider = Outsider(rig, hold=1)
    work_id = await submit(rig, CALL)
    await until(lambda: outsider.keys)
    await rig.clock.advance(limits.work_claim_seconds)
    await rig.settle()
    outsider.release()
    await rig.advance(1)
    assert await kinds(rig, work_id) == ["requested", "attempt_failed", "done", "completed"]
    assert (await rig.query("ledger", filter={"kind": "done"}))[0]["data"]["mode"] == "redrive"


async def test_cancelled_before_acquire_it_calls_nothing(rig):
    outsider = Outsider(rig)
    work_id = await submit(rig, CALL, at=rig.clock.wall + 600)
    assert await cancel(rig, work_id) == "cancelled"
    assert (await kinds(rig, work_id), outsider.keys) == (["requested", "cancel_requested", "undone", "cancelled"], [])


@pytest.mark.limit("cancel_grace_seconds")
@pytest.mark.parametrize(
    ("then", "answers", "ending"),
    [("ctx.cancelled()", True, "cancelled"), ("pass", True, "completed"), ("pass", False, "cancelled")],
    ids=["it looks", "it has done its work", "it is stuck"],
)
async def test_cancelled_during_acquire(rig, then, answers, ending):
    outsider = Outsider(rig, hold=1)
    work_id = await submit(rig, f"{CALL}\n    {then}")
    await until(lambda: outsider.keys)
    assert await cancel(rig, work_id) == "requested"
    if answers:
        outsider.release()
    else:
        await rig.clock.advance(limits.cancel_grace_seconds)
    assert (await rig.act(work.settled, work_id)).status == ending
    assert (len(await rig.query("ledger", filter={"terminal": True})), len(outsider.keys)) == (1, 1)


async def test_a_cancel_ends_a_sleep(rig):
    work_id = await submit(rig, "sleep(1000)")
    await rig.settle()
    await cancel(rig, work_id)
    assert (await rig.act(work.settled, work_id)).status == "cancelled"


async def test_the_ledger_outlasts_the_runs(rig):
    work_id = await submit(rig)
    before = await rig.act(work.settled, work_id)
    for _ in range(6):
        await rig.advance(6 * 86_400)
        await rig.device.sweeper.sweep()
    assert (await rig.query("agent_runs"), await rig.act(work.work_state, work_id)) == ([], before)


@pytest.mark.parametrize("cancelling", [False, True])
async def test_killed_at_any_commit_it_has_one_terminal_fact(rig, tmp_path, cancelling):
    work_id = await submit(rig, CALL, at=rig.clock.wall + 60)
    await rig.stop()
    for commit in itertools.count(3):  # The first two only open the home.
        home = Home(shutil.copytree(rig.home.path, tmp_path / f"copy{commit}"))
        died = dies_at(commit, home)
        after = await Rig(home, FakeClock(LATER)).start()
        try:
            Outsider(after)
            if cancelling:
                await cancel(after, work_id)
            await after.settle()
            await after.advance(1)
            own = [
                kind
                for kind in await kinds(after, work_id)
                if kind in ("done", "undone", "completed", "cancelled", "failed")
            ]
            assert own in [["done", "completed"]] + [["undone", "cancelled"]] * cancelling, commit
        finally:
            await after.stop()
        if not died:
            break
    assert commit > 5


async def test_of_two_settlements_the_earlier_stands_with_its_facts_alone(house, tmp_path):
    laptop, server = await house.add("laptop"), await house.add("server")
    work_id = await submit(laptop, commit='tx.append("drew", outcome["mode"])', at=house.clock.wall + 2)
    await house.settle()
    await house.stop(laptop)
    shutil.copytree(laptop.home.path, tmp_path / "old")
    await house.stop(server)
    for wait_s in (6, 9):  # Two lives of one home each settle it, out of the other's sight.
        await house.start(laptop)
        await house.advance(limits.peer_wait_seconds_default + wait_s)
        if wait_s == 6:
            earlier = await laptop.query("ledger")
            await house.start(server)
            await house.stop(laptop)
            await house.stop(server)
            shutil.rmtree(laptop.home.path)
            (tmp_path / "old").rename(laptop.home.path)
    await house.start(server)
    by_id = {"sort": ["id"], "filter": {"workId": work_id}}
    assert await laptop.query("ledger", **by_id) == sorted(earlier, key=lambda fact: fact["id"])


async def test_a_revoked_devices_work_is_redriven_by_its_successor(house):
    laptop, server = await house.add("laptop"), await house.add("server")
    work_id = await submit(server, at=house.clock.wall + 2)
    await house.settle()
    await house.stop(server)
    await laptop.act(devices.revoke_device, "server", devices.Revoke())
    await until(lambda: laptop.query("agent_runs", filter={"device": laptop.peer}))
    await house.advance(2)
    assert await kinds(laptop, work_id) == ["requested", "done", "completed"]


async def test_staged_work_gets_its_intent_as_it_was_when_staged(rig):
    stage = 'each = {}\n    [each.update(n = n) or tx.enqueue("job@v1", each) for n in (2, 3) if outcome["n"] == 1]'
    await submit(rig, commit=stage)
    await rig.settle()
    assert sorted(fact["data"]["n"] for fact in await rig.query("ledger", filter={"kind": "done"})) == [1, 2, 3]


async def test_a_key_is_refused_if_it_names_another_programs_work_or_could_be_the_runtimes(rig):
    first = await submit(rig, key="k")
    for name in ("job@v2", "ship@v1"):
        await rig.deploy(name, PROGRAM % ("pass", "pass"))
    assert await submit(rig, key="k", program="job@v2") == first
    with pytest.raises(BadInput, match="names work of job@v1"):
        await submit(rig, key="k", program="ship@v1")
    assert "work.key_taken" in (await rig.run('use("work@v1").enqueue("ship@v1", {}, key = "k")')).result.error
    assert "NUL" in (await rig.run(r'use("work@v1").enqueue("job@v1", {}, key = "\0notice")')).result.error


async def test_a_repeated_key_counts_towards_no_rate(rig, monkeypatch):
    monkeypatch.setattr(limits, "follow_ups_per_minute_max", 2)
    first = await submit(rig, key="k")
    run = await rig.run('[use("work@v1").enqueue("job@v1", {}, key = "k") for _ in range(3)][-1]')
    assert (run.result.error, run.result.value) == (None, f'"{first}"')


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
async def test_triggers_that_answer_work_with_work_do_not_go_on_for_ever(rig, names):
    await rig.deploy("again@v1", 'def main(args):\n    use("work@v1").enqueue("job@v1", {"n": 1}, at = now() + 1)')
    spec = {"dataset": "ledger", "objectId": rig.anchor, "filter": {"kind": "work.completed"}}
    await rig.upsert({name: {"kind": "event", "spec": spec, "program": "again@v1"} for name in names})
    await submit(rig)
    await rig.settle()
    for _ in range(2 * limits.feedback_rounds_max + 1):
        await rig.advance(1)
    assert len(await rig.query("ledger", filter={"terminal": True})) == len(
        await rig.query("ledger", filter={"kind": "work.requested"})
    )
    assert {(await rig.trigger(name))["lastStatus"] for name in names} == {"auto_disabled" if names[1:] else "ok"}


@pytest.mark.parametrize("autonomy", ["autonomous", "manual"])
async def test_a_caller_that_must_ask_cannot_start_work_or_a_run_that_does_not(rig, autonomy):
    caller = Caller("tokenless", autonomy="confirm", space=rig.space)
    request = work.Enqueue.parse({"program": "job@v1", "intent": {}, "autonomy": autonomy})
    with pytest.raises(Denied, match="needs autonomy autonomous"):
        await rig.enqueue(request, caller)
    with pytest.raises(Denied, match="needs autonomy autonomous"):
        await rig.run("1", caller, autonomy=autonomy)


async def test_cancelling_a_queued_attempt_cancels_its_work(rig):
    work_id = await submit(rig, at=rig.clock.now() + 60)
    [attempt] = await rig.query("agent_runs")
    await rig.cancel_run(attempt["id"])
    await rig.settle()
    assert (await rig.act(work.work_state, work_id)).status == "cancelled"
