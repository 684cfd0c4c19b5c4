"""The chat agent with no model."""

from tickwell.records import datasets, fleet, settings
from tickwell.records.authority import Caller


async def reminders(rig):
    return [text for message in await rig.query("chat_messages") if (text := message["text"]).startswith("⏰")]


async def test_remind_list_snooze_and_cancel(rig):
    assert "Wed 3 Mar 2027 09:20 CET" in await rig.ask("Please REMIND me in 20 minutes to Stand up", tz="europe/berlin")
    assert "Thu 4 Mar 2027 07:30" in await rig.ask("remind me every weekday at 7:30 to take the pill")
    assert [line[:10] for line in (await rig.ask("What are my reminders?")).splitlines()] == [
        "• Stand up",
        "• take the",
    ]
    await rig.advance(1200)
    assert "08:30" in await rig.ask("snooze")
    assert "09:20" in await rig.ask("snooze for 1 hour")
    assert "08:25" in await rig.ask("Snooze 5m")
    assert "17:00" in await rig.ask("snooze stand up until 5pm")
    assert "Cancel “take the pill”" in await rig.ask("cancel the pill reminder")
    await rig.advance(86_400)
    assert await reminders(rig) == ["⏰ Reminder: Stand up"] * 2
    assert await rig.ask("list") == "Nothing is scheduled."


async def test_it_guesses_nothing(rig):
    await rig.ask("remind me in 1 hour to call Ann")
    await rig.ask("remind me in 2 hours to call Bob")
    assert (await rig.ask("cancel call")).startswith("Which one?")
    assert (await rig.ask("cancel")).startswith("Which one?")
    assert "nothing called" in await rig.ask("cancel lunch")
    assert "day/month or month/day" in await rig.ask("remind me on 03/04 at 9am to pay")
    assert "tickwell model set" in await rig.ask("what is the weather like?")
    assert len(await rig.query(datasets.TRIGGERS)) == 2


async def test_a_reminder_is_never_a_request(rig):
    await rig.ask("remind me in 1 minute to remind me in 1 minute to stretch")
    for _ in range(3):
        await rig.advance(60)
    assert await reminders(rig) == ["⏰ Reminder: remind me in 1 minute to stretch"]
    assert (len(await rig.query(datasets.TRIGGERS)), len(await rig.said())) == (1, 3)


async def test_a_script_can_set_a_reminder_and_change_nothing(rig):
    script = Caller("tokenless", space=rig.space)
    assert "✓" in await rig.ask("remind me in 1 hour to eat", script)
    assert "Only a person" in await rig.ask("cancel eat", script)
    assert "may not" in await rig.ask("remind me every day at 9am to eat", script)
    assert len(await rig.query(datasets.TRIGGERS)) == 1


async def test_a_jobs_message_gets_a_report_with_its_history(rig):
    for count in (3, 5):
        await rig.run(f'use("progress@v1").done("backup", "{count} files", notify = True)')
        await rig.settle()
    first, second = (await rig.said())[1::2]
    assert "no earlier report" in first and "5 files" in second and "3 files" in second


async def test_it_can_be_switched_off_and_answers_no_backlog_afterwards(rig):
    await rig.silence_agent()
    assert await rig.ask("list") == ""
    await rig.device.store.write(lambda tx: settings.change(tx, rig.space, {"answerChat": None}))
    await rig.restart()
    assert await rig.said() == ["list"]


async def test_the_active_device_answers_late_and_once_and_counts_from_the_message(house):
    server = await house.add("server")
    laptop = await house.add("laptop")
    await house.stop(server)
    await house.advance(11)
    asked = [await laptop.tell(text) for text in ("remind me in 1 hour to eat", "list")]
    await house.advance(2)
    assert await laptop.replies(asked[0]) == []
    await house.clock.advance(600)
    await house.start(server)
    await house.advance(6)
    await laptop.device.store.write(lambda tx: fleet.activate(tx, laptop.peer))
    await house.advance(1)
    [set_], [listed] = [await laptop.replies(each) for each in asked]
    assert "09:00:11" in set_ and listed.startswith("• eat")
    assert [run["device"] for run in await laptop.query(datasets.OTHER_RUNS)] == [server.peer] * 2


async def test_a_device_that_takes_the_role_answers_what_waits_and_a_reply_says_who_is_away(house):
    server = await house.add("server")
    laptop = await house.add("laptop")
    client = Caller("mcp", space=laptop.space)
    await laptop.call_tool("remind", {"when": "in 1 hour", "text": "eat"}, client)
    await house.stop(server)
    await house.advance(11)
    again = await laptop.call_tool("remind", {"when": "in 1 hour", "text": "eat"}, client)
    assert again["status"] == "unchanged" and "server (last seen" in again["warnings"][0]
    asked = await laptop.tell("snooze eat for 2 hours")
    await laptop.device.store.write(lambda tx: fleet.activate(tx, laptop.peer))
    await house.advance(1)
    assert "cannot fire until" in (await laptop.replies(asked))[0]


async def test_reminders_as_people_type_them(rig):
    for typed, times in {
        "pls remindme in 5m to water": ["08:05"],
        "will you set a reminder for 5pm to call": ["17:00"],
        "In 10 minutes, remind me to eat": ["08:10"],
        "remind me in 1 hour to rest and remind me at noon to run\nRemind me at 6pm to cook": [
            "09:00",
            "12:00",
            "18:00",
        ],
    }.items():
        lines = (await rig.ask(typed)).splitlines()
        assert [line[0] == "✓" and time in line for line, time in zip(lines, times, strict=True)] == [True] * len(times)
    assert "I understand" in await rig.ask("don't remind me to call at 5pm")


async def test_a_name_is_whole_words_and_a_time_is_no_name(rig):
    await rig.ask("remind me tomorrow at 9am to call the team for 20 minutes")
    await rig.ask("remind me every day at 8:01am to stretch")
    await rig.advance(60)
    assert "nothing called" in await rig.ask("cancel all") and "nothing called" in await rig.ask("cancel tea")
    assert "“stretch” on Wed 3 Mar 2027 08:21" in await rig.ask("snooze 20 minutes")
    assert "earlier than it was due" in await rig.ask("snooze team")
    assert "stretch: Thu 4 Mar 2027 08:01" in await rig.ask("list")
