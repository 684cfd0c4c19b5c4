"""An approval shows all that it allows, and allows only what it showed."""

from tests.support.provider import calls
from tickwell.records import datasets
from tickwell.records.authority import PERSON
from tickwell.runs import approvals

HELLO = "def main(args):\n    return 1\n"
PADDING = "# nothing to see\n" * 200


async def test_nothing_is_cut_or_left_out(rig, tool):
    await rig.deploy("job@v1", HELLO)
    saved = {"kind": "manual", "program": "job@v1", "args": {"to": "{{ to }}"}, "grants": ["mail"]}
    await rig.upsert({"saved": saved})
    long, peer = PADDING + "THE END", rig.peer
    prompt = {"when": "1h", "prompt": long, "rules": "RULES", "tools": ["start"], "model": "big", "on": peer}
    for name, given, shown in [
        ("deploy", {"name": "job@v1", "source": f"{HELLO}{PADDING}# THE END"}, ["THE END", "Grants: any"]),
        ("try", {"source": long, "args": {"x": "ARGS"}, "grants": ["mail"]}, ["THE END", "ARGS", "asking nobody"]),
        ("schedule", prompt | {"until": "tomorrow 9am"}, ["THE END", "RULES", '["start"]', "big", peer, "4 March"]),
        ("schedule", {"when": "1h", "program": "job@v1", "grants": ["mail"]}, ["Asks before it acts: no"]),
        ("schedule", {"when": "1h", "start": "saved", "args": {"to": long}}, ["THE END", "  Runs: job@v1"]),
        ("change", {"id": "saved", "args": {"to": "{{ to }}", "z": long}}, ["THE END", "job@v1", "Grants: mail"]),
        ("start", {"id": "saved", "values": {"to": long}}, ["THE END", "job@v1"]),
        ("emit", {"source": "webhook", "event": "x", "payload": {"x": long}}, ["THE END"]),
    ]:
        assert "\n" not in (await tool(name, **given))["action"]
        preview = (await rig.answer("deny"))["preview"]
        assert [part for part in shown if part not in preview] == [], name


async def test_terms_that_changed_meanwhile_are_asked_about_again(rig, tool):
    asked = await tool("deploy", name="job@v1", source=HELLO + PADDING, grants=["notify"])
    await rig.deploy("job@v1", HELLO)
    assert "Grants: notify" in (await rig.answer())["preview"]
    assert [program["source"] for program in await rig.query(datasets.PROGRAMS)] == [HELLO]
    assert "Grants: any" in (await rig.answer())["preview"]
    [run] = (await tool("runs", id=asked["runId"]))["runs"]
    assert (run["status"], run["name"]) == ("done", "job@v1") and "value" not in run


async def test_time_passing_changes_no_terms(rig, tool):
    await tool("schedule", when="15m", prompt="x", until="in 2 hours")
    await rig.advance(1000)
    await rig.answer()
    assert await rig.approvals() == [] and len(await rig.query(datasets.TRIGGERS)) == 1


async def test_a_call_that_fails_after_its_approval_shows_as_an_error(rig, tool):
    await rig.upsert({"mine": rig.reminder("x", 600, grants=["notify"])})
    asked = await tool("start", id="mine")
    await rig.delete("mine")
    await rig.device.store.write(lambda tx: approvals.answer(tx, PERSON, rig.peer, asked["approvalId"], "approve"))
    await rig.settle()
    [run] = (await tool("runs", id=asked["runId"]))["runs"]
    assert run["status"] == "error" and "no trigger" in run["error"]


async def test_a_confirmation_too_long_for_the_chat_says_so(rig, model):
    model.script(calls("try", source=PADDING + "1"))
    assert "only its start. Read all of it first: tickwell approvals" in await rig.ask("try it")
