"""The tools, as an MCP client meets them."""

import asyncio

import pytest

from tests.support.waiting import until
from tickwell import limits
from tickwell.features.agent.tools import table
from tickwell.records import datasets
from tickwell.records.authority import Caller
from tickwell_spaces.errors import Refusal

HELLO = 'def main(args):\n    return "hello " + args.get("name", "you")\n'
GREETER = '"""Greet someone. args: name."""\n__any_tool__ = True\n' + HELLO


async def test_a_reminder_is_read_back_in_the_askers_zone_and_fires(rig, tool):
    set_ = await tool("remind", when="2027-07-01T09:00", text="call", tz="Asia/Kolkata")
    assert set_["local"].startswith("Thu 1 Jul 2027 09:00 IST") and set_["local"] in set_["action"]
    await rig.advance_to("2027-07-01T03:30:00")
    assert await rig.said() == ["call"]
    [message] = (await tool("read_chat"))["messages"]
    assert (message["from"], message["triggerId"]) == ("reminder", set_["id"])
    assert "succeeded" in (await tool("why", id=set_["id"]))["why"]
    assert [run["status"] for run in (await tool("runs", id=set_["id"]))["runs"]] == ["ok"]


async def test_a_time_that_has_passed_is_refused_with_todays_date(tool):
    with pytest.raises(Refusal, match="It is now Wed 3 Mar 2027"):
        await tool("remind", when="2026-03-03T09:00", text="x")


@pytest.mark.parametrize("when", ["in 20 minutes", "tomorrow 9am", "every weekday at 7:30", "every 2 hours"])
async def test_a_repeated_call_sets_no_twin(rig, tool, when):
    await rig.advance(290)  # So that the repeat falls into the next stretch.
    first = await tool("remind", when=when, text="tea")
    await rig.advance(20)
    again = await tool("remind", when=when.upper(), text="tea")
    assert (again["status"], again["id"], again["at"]) == ("unchanged", first["id"], first["at"])
    assert (await tool("remind", when=when, text="coffee"))["id"] != first["id"]
    await tool("cancel", id=first["id"])
    assert (await tool("cancel", id=first["id"]))["status"] == "unchanged"
    assert (await tool("remind", when=when, text="tea"))["status"] == "done"
    assert (await tool("list"))["total"] == 2


@pytest.mark.limit("twin_seconds")
async def test_the_same_words_later_are_a_new_reminder(rig, tool):
    for pause, when in ((61, "in 1 minute"), (0, "in 1 minute"), (limits.twin_seconds, "in 1 hour"), (0, "in 1 hour")):
        assert (await tool("remind", when=when, text="tea"))["status"] == "done"
        await rig.advance(pause)


async def test_change_snooze_and_pause(rig, tool):
    which = (await tool("remind", when="in 1 minute", text="tea"))["id"]
    await tool("change", id=which, text="green tea")
    await rig.advance(60)
    with pytest.raises(Refusal, match="already fired"):
        await tool("change", id=which, text="black tea")
    assert "08:11" in (await tool("snooze", id=which))["local"]
    await rig.advance(600)
    assert await rig.said() == ["green tea"] * 2
    assert "Thu 4 Mar 2027 07:00" in (await tool("change", id=which, when="every day at 7am"))["local"]
    await tool("change", id=which, paused=True)
    [listed] = (await tool("list", search="TEA green"))["triggers"]
    assert (listed["name"], listed["state"]) == ("green tea", "off")
    assert "Leave out `search`" in (await tool("list", search="scheduled"))["note"]


async def test_a_program_is_checked_tried_deployed_and_scheduled(rig, tool):
    checked = await tool("check", source='def main(args):\n    return use("none@v1").x + missing\n')
    assert not checked["ok"] and [finding["line"] for finding in checked["findings"]] == [2, 2]
    assert (await tool("try", source=HELLO, args={"name": "Ada"}))["value"] == "hello Ada"
    assert "try.star:1" in (await tool("try", source="1 // 0"))["error"]
    with pytest.raises(Refusal, match="bad@v1:1"):
        await tool("deploy", name="bad@v1", source="def main(:")
    assert [(await tool("deploy", name="hello@v1", source=HELLO))["status"] for _ in "12"] == ["done", "unchanged"]
    which = (await tool("schedule", when="15m", program="hello@v1"))["id"]
    await rig.advance(900)
    assert [(await tool("start", id=which))["status"] for _ in "12"] == ["done", "unchanged"]
    assert await rig.statuses(which) == ["ok", "ok"]


async def test_only_programs_that_say_so_are_tools(rig, tool):
    await rig.deploy("greet@v1", GREETER)
    await rig.deploy("a.b@v1", GREETER)
    await rig.deploy("quiet@v1", GREETER.replace("True", "False"))
    await rig.deploy("quoted@v1", '"""\n__any_tool__ = True\n"""\n' + HELLO)
    offered = {offer.program: offer for offer in await rig.act(table.offers) if offer.program}
    assert list(offered) == ["a.b@v1", "greet@v1"] and offered["greet@v1"].description == "Greet someone. args: name."
    assert (await tool("greet_v1", name="Ada"))["value"] == "hello Ada"
    assert (await tool(offered["a.b@v1"].name))["value"] == "hello you"
    with pytest.raises(Refusal, match="no tool"):
        await tool("quiet_v1")


async def test_more_grants_wait_for_a_person_once(rig, tool):
    await rig.deploy("hello@v1", HELLO)
    wanted = {"when": "in 1 hour", "program": "hello@v1", "grants": ["http:example.org"]}
    asked = await tool("schedule", **wanted)
    assert asked["status"] == "awaiting_approval" and "with the grant http:example.org" in asked["action"]
    await rig.advance(600)
    assert await tool("schedule", **wanted) == asked and await rig.query(datasets.TRIGGERS) == []
    await rig.restart()
    await rig.answer()
    [made] = (await tool("list"))["triggers"]
    assert made["grants"] == ["http:example.org"] and "09:00" in made["next"]
    [run] = (await tool("runs", id=asked["runId"]))["runs"]
    assert (run["id"], run["triggerId"]) == (asked["runId"], made["id"])
    for name, given in (("cancel", {}), ("start", {}), ("snooze", {}), ("change", {"args": {"name": "x"}})):
        assert (await tool(name, id=made["id"], **given))["status"] == "awaiting_approval"
        await rig.answer("deny")
    assert (await tool("list"))["triggers"] == [made] and await rig.runs(made["id"]) == []


async def test_what_would_fail_asks_nobody(rig, tool):
    with pytest.raises(Refusal, match="no program nothing@v1"):
        await tool("schedule", when="1h", program="nothing@v1", grants=["notify"])
    assert await rig.approvals() == []


async def test_replacing_a_persons_program_waits_and_an_approval_lends_no_more_than_was_asked(rig, tool):
    await rig.deploy("hello@v1", HELLO)
    assert "Replace the program hello@v1" in (await tool("deploy", name="hello@v1", source=GREETER))["action"]
    await rig.answer("deny")
    await tool("deploy", name="new@v1", source=HELLO, grants=["notify"])
    await rig.answer()
    stored = {program["id"]: (program["source"], program["grants"]) for program in await rig.query(datasets.PROGRAMS)}
    assert stored == {"hello@v1": (HELLO, ["*"]), "new@v1": (HELLO, ["notify"])}


async def test_a_try_with_grants_does_not_start_before_it_is_approved(rig, tool):
    source = f'use("any@v1").chat_send("{rig.space}", "{rig.chat}", {{"text": "ran", "agent": {{}}}})'
    assert (await tool("try", source=source, grants=["notify"]))["status"] == "awaiting_approval"
    assert await rig.said() == []
    await rig.answer()
    assert await rig.said() == ["ran"]


async def test_a_tried_program_cannot_take_grants_by_itself(tool):
    denied = await tool("try", source='effect("tool.schedule", {"when": "1h", "prompt": "x"})')
    assert "capability_denied" in denied["error"]


async def test_the_value_of_another_callers_run_is_not_shown(rig, tool):
    run = await rig.run('"from a host that only I may call"')
    assert "value" not in (await tool("runs", id=run.id))["runs"][0]


@pytest.mark.limit("tool_wait_seconds")
async def test_a_slow_program_goes_on_after_the_call_has_returned(rig, tool):
    client, given = Caller("mcp", space=rig.space), {"source": 'sleep(3600)\n"at last"'}
    calling = asyncio.ensure_future(rig.call_tool("try", given, client))
    await until(lambda: rig.query("agent_runs", filter={"status": "sleeping"}))
    await rig.advance(limits.tool_wait_seconds)
    assert (slow := await calling)["status"] == "sleeping"
    await rig.advance(3600)
    assert "at last" in str(await tool("runs", id=slow["runId"]))


async def test_a_new_time_never_quietly_ends_a_repetition_or_hides_a_pause(rig, tool):
    which = (await tool("remind", when="every day at 7am", text="pill"))["id"]
    with pytest.raises(Refusal, match="It repeats"):
        await tool("change", id=which, when="tomorrow at 9am")
    await tool("change", id=which, paused=True)
    assert "paused" in str((await tool("change", id=which, when="every day at 9am"))["warnings"])
