"""Runs that a run starts and waits for."""

import json

import pytest

from tickwell.records import datasets
from tickwell.runs.linking import Linker

STEP = """
def main(args):
    store = use("any@v1")
    sleep(args.get("sleep", 0))
    store.upsert_record("SPACE", "ANCHOR", "steps", args["name"], {"at": now()})
    return fail("broken") if args["name"] == "bad" else args["name"]
"""


@pytest.fixture
def act(rig):
    async def start(*steps, autonomy="autonomous", **terms):
        await rig.deploy("step@v1", STEP.replace("SPACE", rig.space).replace("ANCHOR", rig.anchor))
        wanted = {"actions": [{"program": "step@v1", "args": step} for step in steps], **terms}
        run = await rig.run('effect("run.actions", args)', args=wanted, autonomy=autonomy, wait=False)
        await rig.settle()
        return run.id

    return start


async def outcomes(rig, run_id):
    return [(each["status"], each["value"]) for each in json.loads((await rig.device.engine.load(run_id)).result.value)]


async def test_a_sequence_stops_at_the_first_failure(rig, act):
    run = await act({"name": "a"}, {"name": "bad"}, {"name": "c"})
    assert await outcomes(rig, run) == [("ok", "a"), ("error", None), ("skipped", None)]


async def test_parallel_actions_overlap_and_survive_a_restart(rig, act):
    run = await act({"name": "a", "sleep": 60}, {"name": "bad"}, {"name": "c", "sleep": 60}, parallel=True)
    await rig.restart()
    await rig.advance(60)
    assert await outcomes(rig, run) == [("ok", "a"), ("error", None), ("ok", "c")]
    assert len(await rig.query(datasets.OTHER_RUNS, filter={"parent": run})) == 3


async def test_a_missing_program_stops_a_sequence_before_it_begins(rig):
    await rig.deploy("say@v1", "def main(args):\n    pass")
    run = await rig.run('effect("run.actions", {"actions": [{"program": "say@v1"}, {"program": "absent@v1"}]})')
    assert "absent@v1" in run.result.error and len(await rig.query(datasets.OTHER_RUNS)) == 1


async def test_a_wake_links_only_the_action_that_it_starts(rig, act, monkeypatch):
    run = await act(*({"name": name, "sleep": 60} for name in "abc"))
    linked, named = [], Linker.named
    monkeypatch.setattr(Linker, "named", lambda *args: linked.append(args) or named(*args))
    for _ in "abc":
        await rig.advance(60)
    assert (await outcomes(rig, run), len(linked)) == ([("ok", name) for name in "abc"], 2)


async def test_one_approval_covers_a_group(rig, act):
    run = await act({"name": "a"}, {"name": "b"}, autonomy="confirm", grouped=True)
    assert await rig.query("steps") == []
    assert (await rig.answer())["preview"] == 'Run step@v1 with {"name":"a"}, then step@v1 with {"name":"b"}.'
    assert await outcomes(rig, run) == [("ok", "a"), ("ok", "b")]


async def test_cancelling_a_run_stops_its_actions(rig, act):
    run = await act({"name": "a", "sleep": 60}, {"name": "b"})
    await rig.cancel_run(run)
    await rig.settle()
    await rig.advance(60)
    assert await rig.query("steps") == []
    assert [each["status"] for each in await rig.query(datasets.OTHER_RUNS)] == ["cancelled"] * 2


async def test_an_action_starts_no_actions(rig):
    source = 'def main(args):\n    return effect("run.actions", {"actions": [{"program": "again@v1"}]})'
    await rig.deploy("again@v1", source)
    run = await rig.run('use("again@v1").main({})')
    assert "cannot start further" in json.loads(run.result.value)[0]["error"]
