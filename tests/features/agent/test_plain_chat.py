"""The chat agent with no model."""

from tickwell.records import datasets, fleet, settings
from tickwell.records.authority import Caller


async def reminders(rig):
    texts = [message["text"].partition(" (was due")[0] for message in await rig.query("chat_messages")]
    return [text for text in texts if text.startswith("⏰")]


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
    assert (await rig.ask("cancel")).startswith("Which one?")
    assert (await rig.ask("cancel call")).startswith("Which one?")
    assert "nothing called" in await rig.ask("cancel lunch")
    assert "2. " in await rig.ask("remind me on 03/04 at 9am to pay")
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


async def names(rig):
    return sorted(each["name"] for each in await rig.listed())


async def test_a_reminder_is_only_ever_a_reminder_and_anything_else_is_confirmed(rig):
    await rig.upsert({"job": rig.reminder("x", 9_000, name="nightly backup", program="agent:effect@v1")})
    await rig.ask("remind me in 1 minute to check the backup")
    await rig.advance(60)
    assert "already fired" in await rig.ask("cancel the backup reminder")
    await rig.ask("cancel the nightly backup")
    assert await names(rig) == ["nightly backup"]
    assert "Cancel “nightly backup”" in (await rig.answer())["preview"]
    assert await names(rig) == []


async def test_it_lists_in_ordinary_words(rig):
    await rig.ask("remind me at 5pm to call the vet")
    await rig.ask("remind me every friday to put out the bins")
    for asked in ("what is coming?", "do I have any reminders?", "show me my reminders please", "What's next?"):
        assert len((await rig.ask(asked)).splitlines()) == 2, asked
    assert (await rig.ask("what's on today?")).startswith("• call the vet: Wed 3 Mar 2027 17:00")
    assert "Fri 12 Mar 2027 09:00 UTC (in 9 d 1 h), every Friday at 9am" in await rig.ask("anything next week?")
    assert await rig.ask("what do I have tomorrow") == "Nothing is due tomorrow."


async def test_it_cancels_in_ordinary_words(rig):
    await rig.ask("remind me at 5pm to pay")
    for setting, cancelling in {
        "tomorrow 9am call the vet": "cancel it",
        "remind me in an hour to eat": "never mind",
        "remind me on friday about the dentist": "remove the dentist reminder, thanks",
        "remind me on friday at 9am to run": "cancel my 9am reminder",
        "water the plants tomorrow": "delete tomorrow's reminder",
    }.items():
        assert (await rig.ask(setting)).startswith("✓"), setting
        assert (await rig.ask(cancelling)).startswith("✓ Cancel"), cancelling
    assert "nothing new" in await rig.ask("never mind")
    assert await names(rig) == ["pay"]


async def test_a_question_is_answered_in_one_reply(rig):
    assert "When shall I remind you?" in await rig.ask("remind me to buy milk")
    assert "“buy milk” on Thu 4 Mar 2027 08:00" in await rig.ask("tomorrow at 8am")
    for answer, day in {"2": "12", "the first one": "5", "the 12th": "12", "saturday": "6"}.items():
        assert "2. Friday 12 March 2027 at 10am" in await rig.ask(
            f"remind me next friday at 10am to call {answer[-1]}x"
        )
        assert f" {day} Mar 2027" in await rig.ask(answer)
    await rig.ask("remind me to nap")
    assert "changed nothing" in await rig.ask("never mind")
    assert "I understand" in await rig.ask("tomorrow at 8am")
    assert "Which one?" in await rig.ask("cancel call")
    assert (await rig.ask("1")).startswith("✓ Cancel")


async def test_each_reminder_of_a_message_is_set_even_behind_a_question(rig):
    both = await rig.ask("remind me at 10am to call the bank and at 3pm to call the vet")
    assert [line[:26] for line in both.splitlines()] == ["✓ Remind you “call the ban", "✓ Remind you “call the vet"]
    await rig.ask("remind me next friday to pack and remind me on monday to fly")
    assert len((await rig.ask("1")).splitlines()) == 2
    assert await names(rig) == ["call the bank", "call the vet", "fly", "pack"]


async def test_it_says_what_it_assumed_and_edits_in_ordinary_words(rig):
    assert "so it is 9am" in await rig.ask("remind me to call mum tomorrow")
    assert "Thu 4 Mar 2027 10:00" in await rig.ask("actually, make it an hour later")
    assert "Fri 5 Mar 2027 10:00" in await rig.ask("move the mum reminder to friday")
    await rig.ask("remind me every day at 8pm to take the pills")
    assert "next due on Thu 4 Mar" in await rig.ask("skip today")
    assert "resumes on Mon 8 Mar" in await rig.ask("pause the pills until monday")
    assert (await rig.ask("resume pills")).startswith("✓")
    assert "every day at 9pm" in await rig.ask("change it to 9pm")


async def test_a_remark_with_a_time_in_it_sets_nothing(rig):
    for remark in ("tomorrow is going to be busy", "is it 5pm yet?", "I saw Bob on monday", "thanks!"):
        assert "✓" not in await rig.ask(remark)
    assert await names(rig) == []


async def test_it_is_never_the_text_of_a_new_reminder(rig):
    assert "Which one?" in await rig.ask("make it an hour later")
    assert await names(rig) == []


async def test_the_context_outlasts_the_help_and_a_twin(rig):
    await rig.ask("remind me to see the dentist")
    assert "I understand" in await rig.ask("hmm let me think")
    assert "Fri 5 Mar 2027 16:00" in await rig.ask("um, how about friday at 4?")
    assert "I understand" in await rig.ask("lovely weather")
    assert "nothing new" in await rig.ask("never mind")
    assert "Already done" in await rig.ask("remind me on friday at 4pm to see the dentist")
    assert "Fri 5 Mar 2027 17:00" in await rig.ask("make it an hour later")
    assert await names(rig) == ["see the dentist"]


async def test_an_edit_counts_from_the_reminder(rig):
    await rig.ask("remind me on friday at 4pm to see the dentist")
    for said, due in {
        "no, saturday": "Sat 6 Mar 2027 16:00",
        "an hour later": "Sat 6 Mar 2027 17:00",
        "delay the dentist 2 hours": "Sat 6 Mar 2027 19:00",
        "push it back an hour": "Sat 6 Mar 2027 20:00",
        "move it to 3": "Sat 6 Mar 2027 15:00",
        "move the dentist reminder from 3 to 11": "Sat 6 Mar 2027 11:00",
        "postpone it to next week": "Mon 8 Mar 2027 11:00",
        "when is my dentist reminder?": "Mon 8 Mar 2027 11:00",
    }.items():
        assert due in await rig.ask(said), said


async def test_reminders_are_taken_back_in_other_words(rig):
    await rig.ask("remind me at 10am to call the bank and at 3pm to call the vet")
    assert (await rig.ask("never mind")).count("✓ Cancel") == 2
    for said in ("don't remind me about the vet", "turn off the vet reminder", "I don't need the vet reminder anymore"):
        await rig.ask("remind me at 3pm to call the vet")
        assert "one at a time" in await rig.ask("cancel all my reminders")
        assert (await rig.ask(said)).startswith("✓ Cancel"), said
    assert (await rig.ask("remind me what to cook at 6pm")).startswith("✓ Remind")
