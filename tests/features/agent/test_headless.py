"""Prompts on a trigger, runbooks and saved runs."""

import pytest

from tests.support.provider import calls, refuses, says
from tickwell.operations import scheduling, triggers
from tickwell.records import datasets
from tickwell_spaces.errors import Refusal

WIPER = """'Wipe the notes.'
__any_tool__ = True
def main(args):
    use("any@v1").delete_records("SPACE", "ANCHOR", "notes", ["n"])
"""


async def schedule(rig, **body):
    await rig.act(scheduling.schedule, scheduling.Schedule.parse({"tz": "UTC"} | body))


async def start(rig, which, **values):
    await rig.act(triggers.run_now, triggers.RunNow(id=which, values=values))
    await rig.settle()


async def test_a_prompt_runs_with_its_rules_tools_and_model(rig, model):
    await schedule(rig, id="p", when="1h", prompt="Check the runs.", rules="Be brief.", tools=["Runs"], model="small")
    model.script(calls("runs"), says("All is well."))
    await rig.advance(3600)
    first = model.requests[0]
    assert (first.model, first.tools) == ("small", ["runs"]) and "Be brief." in first.system
    assert await rig.said() == ["All is well."] and (await rig.runs("p"))[0]["usage"]["calls"] == 2


async def test_it_has_no_configuration_tools_whatever_its_allowlist_says(rig, model):
    await schedule(rig, id="p", when="manual", prompt="Tidy up.", tools=["cancel"])
    await start(rig, "p")
    assert 'no tool "cancel"' in (await rig.trigger("p"))["lastError"] and not model.requests


async def test_the_host_refuses_automation_a_configuration_tool_before_anyone_is_asked(rig):
    await rig.deploy("rogue@v1", 'def main(args):\n    effect("tool.cancel", {"id": "r"})')
    await schedule(rig, id="r", when="manual", program="rogue@v1", autonomy="confirm")
    await start(rig, "r")
    assert "capability_denied" in (await rig.trigger("r"))["lastError"] and await rig.approvals() == []


async def test_what_a_program_tool_changes_waits_for_a_person(rig, model):
    await rig.deploy("wipe@v1", WIPER.replace("SPACE", rig.space).replace("ANCHOR", rig.anchor))
    await rig.upsert({"n": {"text": "keep"}}, "notes")
    await schedule(rig, id="p", when="manual", prompt="Read the page.")
    model.script(calls("wipe_v1"), says("It was refused."))
    await start(rig, "p")
    assert (await rig.answer("deny"))["triggerId"] == "p"
    assert await rig.query("notes") and "denied" in str(model.requests[1].messages)


async def test_a_declared_command_is_a_tool_only_with_its_grant(rig, model):
    rig.home.commands_file.write_text('[say]\nargv = ["echo", "{word}"]\n[say.args.word]\n[other]\nargv = ["true"]\n')
    await schedule(rig, id="p", when="manual", prompt="Say it.", grants=["command:say"], autonomy="autonomous")
    model.script(calls("command_say", word="ping"), says("Said."))
    await start(rig, "p")
    assert [name for name in model.requests[0].tools if name.startswith("command")] == ["command_say"]
    assert "ping" in str(model.requests[1].messages[-1]) and await rig.statuses("p") == ["ok"]


async def test_a_refusal_is_the_runs_error(rig, model):
    await schedule(rig, id="p", when="manual", prompt="Do it.")
    model.script(refuses())
    await start(rig, "p")
    assert "turn.refused" in (await rig.trigger("p"))["lastError"]


async def test_a_runbook_takes_values_from_a_person_or_a_schedule_and_fills_them_once(rig, model):
    await schedule(
        rig, id="book", when="manual", prompt="Check {{ host }} for {{ what }}.", defaults={"what": "errors"}
    )
    await schedule(rig, id="nightly", when="1h", start="book", args={"host": "nas"})
    with pytest.raises(Refusal, match="needs a value for host"):
        await start(rig, "book")
    model.script(says("One."), says("Two."))
    await start(rig, "book", host="{{ what }}")
    await rig.advance(3600)
    assert "Check {{ what }} for errors." in str(model.requests[0].messages)
    assert "Check nas for errors." in str(model.requests[1].messages)
    assert await rig.statuses("book") == ["ok", "ok"]


async def test_a_saved_run_keeps_its_values_types_and_never_starts_by_itself(rig):
    await rig.deploy("add@v1", 'def main(args):\n    return args["a"] + args["b"]')
    await schedule(rig, id="sum", when="manual", program="add@v1", args={"a": 1, "b": "{{ b }}"})
    await rig.advance(86_400)
    await start(rig, "sum", b=2)
    [run] = await rig.query(datasets.TRIGGER_RUNS)
    assert (await rig.device.engine.load(run["id"])).result.value == "3"
