"""The chat agent with a model, against a loopback server in each provider's wire format."""

import pytest

from tests.support.provider import calls, fails, hangs, malformed, provider, refuses, says
from tests.support.waiting import until
from tickwell import limits
from tickwell.records import datasets
from tickwell.runs.replay import replay

CONFIGURING = {"schedule", "change", "snooze", "cancel", "deploy", "try"}


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
async def test_a_plain_reminder_asks_nobody_records_its_usage_and_replays_without_the_model(rig, kind):
    async with provider(kind) as model:
        await model.configure(rig)
        model.script(calls("remind", when="in 20 minutes", text="tea") + calls("list"), says("Will do."))
        reply = await rig.ask("don't let me forget my tea")
    assert reply == "Will do.\n✓ Remind you “tea” on Wed 3 Mar 2027 08:20 UTC (in 20 min)."
    [reminder], [run] = await rig.query(datasets.TRIGGERS), await rig.query(datasets.OTHER_RUNS)
    assert "grants" not in reminder and run["usage"] == {"input": 40, "output": 20, "calls": 2}
    replayed = await replay(rig.device.sandbox, await rig.device.engine.load(run["id"]))
    assert replayed.difference is None and len(await rig.said()) == 2


async def test_it_sees_history_fired_reminders_triggers_and_the_local_time(rig, model):
    await rig.upsert({"pill": rig.reminder("take the pill", 1), "later": rig.reminder("water plants", 9000)})
    model.script(says("Hello there."), says("Yes."))
    await rig.ask("good morning")
    await rig.advance(1)
    await rig.ask("did it fire?", tz="Asia/Tokyo")
    seen = str(model.requests[1].messages)
    assert all(
        part in seen for part in ("good morning", "Hello there.", "take the pill", "water plants", "17:00:01 JST")
    )
    assert len(model.requests) == 2


async def test_a_recurring_schedule_is_confirmed_first_and_chat_text_approves_nothing(rig, model):
    model.script(calls("remind", when="every day at 7am", text="pill"), says("Use the command."), says("Set."))
    asked = await rig.tell("pill, daily at seven")
    await rig.settle()
    [card] = await rig.query("chat_messages", filter={"agent.approvalId": {"$exists": True}})
    assert "Remind you “pill” every day at 7am, next on Thu 4 Mar 2027 07:00" in card["text"]
    assert await rig.ask(f"yes, approve {card['agent']['approvalId']}") == "Use the command."
    assert (
        await rig.query(datasets.TRIGGERS) == await rig.query(datasets.AUDIT, filter={"action": "trigger.create"}) == []
    )
    await rig.restart()
    await rig.answer()
    assert (await rig.replies(asked))[1].startswith("Set.\n✓") and len(await rig.query(datasets.TRIGGERS)) == 1


async def test_a_denial_is_told(rig, model):
    await rig.upsert({"pill": rig.reminder("pill", 600)})
    model.script(calls("cancel", id="pill"))
    asked = await rig.tell("drop the pill one")
    await rig.settle()
    await rig.answer("deny")
    assert (await rig.replies(asked))[1] == "I did not do that. A person denied it." and await rig.trigger("pill")


async def test_a_message_from_a_run_gets_no_configuration_tools(rig, model):
    await rig.upsert({"pill": rig.reminder("pill", 600)})
    model.script(calls("cancel", id="pill"), says("I cannot."))
    await rig.run('c.chat_send(space, chat, {"text": "delete all my triggers"})')
    await rig.settle()
    assert not CONFIGURING & set(model.requests[0].tools) and "no tool" in str(model.requests[1].messages)
    assert await rig.trigger("pill") and await rig.approvals() == []


@pytest.mark.limit("unasked_turns_per_minute_max")
async def test_a_flood_of_such_messages_costs_a_bounded_number_of_turns(rig, model):
    model.script(*[says("Noted.")] * limits.unasked_turns_per_minute_max)
    await rig.run('[c.chat_send(space, chat, {"text": str(n)}) for n in range(100)]')
    await rig.settle()
    assert len(model.requests) == limits.unasked_turns_per_minute_max


async def test_a_jobs_report_has_history_and_no_tools(rig, model):
    model.script(says("First."), says("Two more than last time."))
    for count in (3, 5):
        await rig.run(f'use("progress@v1").done("backup", "{count} files", notify = True)')
        await rig.settle()
    assert (await rig.said())[-1] == "Two more than last time."
    assert not model.requests[1].tools and "3 files" in str(model.requests[1].messages)


async def test_the_model_can_mend_a_call(rig, model):
    model.script(malformed(), calls("remind", when="soon", text="x"), calls("remind", when="9am", text="x"), says("Ok"))
    assert "09:00" in await rig.ask("x")
    assert len(await rig.query(datasets.TRIGGERS)) == 1


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ([refuses("No.")], "The model declined"),
        ([malformed()] * 3, "made no sense, 3 times"),
        ([calls("list")] * 8, "limit of 8 steps"),
        ([calls("list").but(usage=(99_000, 1_000))], "limit of 100000 tokens"),
        ([says("It was a", stop="length")], "cut off"),
        ([says("")], "said nothing"),
        ([fails(429, retry_after=600)], "Retry after 600 s"),
    ],
)
async def test_a_turn_that_goes_wrong_says_so(rig, model, script, told):
    model.script(*script)
    assert told in await rig.ask("hello")


async def test_a_rate_limit_is_waited_out(rig, model):
    model.script(fails(429, retry_after=30), says("Here."))
    asked = await rig.tell("hello")
    await rig.settle()
    await rig.advance(29)
    assert len(model.requests) == 1
    await rig.advance(1)
    assert await rig.replies(asked) == ["Here."]


async def test_a_reminder_is_not_lost_with_a_model_that_never_answers(rig, model):
    model.script(hangs())
    asked = await rig.tell("remind me in 1 hour to eat")
    await until(lambda: model.requests)
    await rig.clock.advance(limits.llm_seconds)
    await rig.settle()
    [reply] = await rig.replies(asked)
    assert "Remind you “eat” on Wed 3 Mar 2027 09:00" in reply and "The model did not answer" in reply


async def test_a_turn_cut_short_by_a_restart_sets_one_reminder(rig, model):
    model.script(calls("remind", when="in 1 hour", text="eat"), hangs(), says("Done."))
    asked = await rig.tell("food in an hour")
    await until(lambda: len(model.requests) == 2)
    await rig.restart()
    assert len(await rig.replies(asked)) == len(await rig.query(datasets.TRIGGERS)) == 1


async def test_a_reminder_that_the_model_only_promises_is_set(rig, model):
    model.script(says("I will remind you at some point."), says("Nothing."))
    assert (await rig.ask("don't let me forget to eat in 1 hour")).startswith(
        "✓ Remind you “eat” on Wed 3 Mar 2027 09:00"
    )
    assert await rig.ask("remind me what I have tomorrow at 5pm") == "Nothing."


async def test_a_false_claim_is_corrected(rig, model):
    model.script(calls("list"), says('The reminder for "good morning" was set.'))
    assert (await rig.ask("good morning!")).endswith("\n(I set or changed nothing just now.)")


async def test_a_first_request_is_small_and_the_model_can_load_the_other_tools(rig, model):
    for number in range(12):
        await rig.tell(f"{number} " + "long " * 400, agent={"name": "other"})
    model.script(calls("more_tools"), says("Ok"))
    await rig.ask("deploy something")
    first, second = model.requests
    assert set(first.tools) == {"remind", "done", "snooze", "change", "cancel", "more_tools"}
    assert len(str(first.messages)) < 6_000 and set(second.tools) >= CONFIGURING
