"""Event triggers on records."""

import pytest

from tickwell import limits

ECHO = """
def main(args):
    event = args["event"]
    for _ in range(args.get("copies", 1)):
        use("any@v1").chat_send(event["space"], event["objectId"], {"text": event["text"] + args["suffix"]})
"""
TELL = 'def main(args):\n    use("remind@v1").main(args | {"text": args["event"]["id"]})'


def on_chat(rig, suffix, **args):
    spec = {"dataset": "chat_messages", "objectId": rig.chat}
    return {"kind": "event", "spec": spec, "program": "echo@v1", "args": {"suffix": suffix} | args}


def on_notes(rig, wanted=None, **fields):
    spec = {"dataset": "notes", "objectId": rig.anchor, "filter": wanted}
    return {"watch": rig.reminder("", 0, kind="event", spec=spec, program="tell@v1", **fields)}


async def post(rig, text):
    await rig.tell(text)
    await rig.settle()


@pytest.fixture(autouse=True)
async def programs(rig):
    await rig.silence_agent()
    await rig.deploy("echo@v1", ECHO)
    await rig.deploy("tell@v1", TELL)


async def test_it_hears_only_what_comes_after_it_and_never_itself(rig):
    await post(rig, "early")
    await rig.upsert({"echo": on_chat(rig, "!")})
    await post(rig, "ping")
    await rig.restart()
    await post(rig, "pong")
    assert await rig.said() == ["early", "ping", "ping!", "pong", "pong!"]
    assert [(run["runBy"], run["status"]) for run in await rig.runs("echo")] == [("event", "ok")] * 2


async def test_a_filter_sees_each_new_record_as_it_was_created_and_no_edit_fires(rig):
    await rig.upsert(on_notes(rig, {"n": {"$gt": 1}, "id": {"$regex": "^[a-c]"}}))
    await rig.upsert({"a": {"n": 1}, "b": {"n": 2}, "c": {"n": 3}, "d": {"n": 4}}, "notes")
    await rig.upsert({"a": {"n": 9}, "b": {"n": 9}}, "notes")
    await rig.upsert({"a": {"n": 9}}, "other")
    await rig.settle()
    assert sorted(await rig.said()) == ["b", "c"]


async def test_every_record_of_a_batch_fires_once_across_a_restart(rig):
    await rig.upsert(on_notes(rig))
    await rig.upsert({str(i): {} for i in range(500)}, "notes")
    await rig.restart()
    assert sorted(map(int, await rig.said())) == list(range(500))


async def test_what_comes_during_a_pause_is_not_replayed(rig):
    await rig.upsert(on_notes(rig, enabled=False, maxRuns=2))
    await rig.upsert({"a": {}}, "notes")
    await rig.settle()
    await rig.upsert({"watch": {"enabled": True}})
    await rig.upsert({name: {} for name in "bcd"}, "notes")
    await rig.settle()
    assert (sorted(await rig.said()), (await rig.trigger("watch"))["finished"]) == (["b", "c"], True)


@pytest.mark.limit("feedback_rounds_max")
@pytest.mark.parametrize("copies", [1, 3])
async def test_two_triggers_that_feed_each_other_are_stopped_and_marked(rig, copies):
    await rig.upsert({"a": on_chat(rig, "a", copies=copies), "b": on_chat(rig, "b", copies=copies)})
    await post(rig, "go ")
    for name in "ab":
        trigger = await rig.trigger(name)
        assert (trigger["enabled"], trigger["lastStatus"]) == (False, "auto_disabled")
        assert trigger["lastError"].startswith("Feedback loop")
    said = await rig.said()
    assert max(map(len, said)) <= len("go ") + 2 * limits.feedback_rounds_max and len(said) < 10_000

    await rig.upsert({"a": {"enabled": True, "args": {"suffix": "a"}}})
    await post(rig, "again ")
    assert (await rig.said())[len(said) :] == ["again ", "again a"]


async def test_a_trigger_on_runs_does_not_hear_its_own(rig):
    spec = {"dataset": "agent_trigger_runs", "objectId": rig.anchor}
    await rig.upsert({"watch": on_notes(rig)["watch"] | {"spec": spec}, "pill": rig.reminder("pill", 0)})
    await rig.settle()
    assert await rig.statuses("watch") == ["ok"]


async def test_a_wrong_filter_is_invalid_and_an_unknown_object_is_warned_of(rig):
    await rig.upsert(on_notes(rig, {"n": {"$near": 1}}))
    assert "$near" in (await rig.trigger("watch"))["lastError"]
    reply = await rig.upsert({"watch": {"spec": {"dataset": "notes", "objectId": "nothing"}}})
    assert [warning.code for warning in reply.warnings] == ["trigger.never_fires"]
    [problem] = await rig.listed(show="problems")
    assert problem["lastStatus"] == "invalid_spec" and "no object 'nothing'" in problem["lastError"]


async def test_it_reads_finished_after_until(rig):
    await rig.upsert(on_notes(rig, until=rig.clock.wall + 5))
    await rig.advance(6)
    await rig.upsert({"late": {}}, "notes")
    await rig.settle()
    assert ((await rig.trigger("watch"))["finished"], await rig.said()) == (True, [])
