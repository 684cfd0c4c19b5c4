"""Life changes: skipping, pausing until a day, snoozing one occurrence, moving, travelling, and saying it twice."""

import pytest

from tests.support.clock import instant
from tickwell import limits
from tickwell.operations import reminders, rescheduling, spaces, triggers
from tickwell.records import datasets
from tickwell.records.authority import Caller
from tickwell.times import zones
from tickwell_spaces import catalog
from tickwell_spaces.errors import BadInput, Denied, TooLarge

HOUR, DAY = 3_600, 86_400  # The clock starts at 08:00 UTC on Wednesday 3 March 2027.


async def remind(rig, when, text="pills", tz="UTC", **more):
    return await rig.act(reminders.remind, reminders.Remind(when=when, text=text, tz=tz, **more))


async def skip(rig, trigger_id, when=None, **more):
    return await rig.act(rescheduling.skip, rescheduling.Skip(id=trigger_id, when=when, tz="UTC", **more))


async def snooze(rig, trigger_id, when):
    return await rig.act(rescheduling.snooze, rescheduling.Snooze(id=trigger_id, when=when, tz="UTC"))


async def pause(rig, trigger_id, until=None):
    return await rig.act(triggers.pause, triggers.Pause(id=trigger_id, until=until, tz="UTC"))


async def travel(rig, zone):
    await rig.act(spaces.change_settings, {"zone": zone})
    await rig.settle()


async def live(rig, hours):
    for _ in range(hours):
        await rig.advance(HOUR)


async def live_together(house, hours):
    for _ in range(hours):
        await house.clock.advance(HOUR - 12)
        await house.advance(12)


async def rung(rig, zone="UTC"):
    """When each reminder arrived, as the day of the month and the time."""
    arrived = [instant(each["createdAt"]["$date"].removesuffix("Z")) for each in await rig.query("chat_messages")]
    return [" ".join(zones.spoken(at // 60 * 60, zones.zone(zone)).split()[1:5:3]) for at in arrived]


async def test_a_calendar_rule_fires_and_is_shown_in_words(rig):
    done = await remind(rig, "every other day at 9:15 and 17:00, 3 times")
    await rig.restart()
    for hours in (1.25, 7.75, 40.25, 48):
        await rig.advance(hours * HOUR)
    assert await rung(rig) == ["3 09:15", "3 17:00", "5 09:15"]
    assert done.in_words == "every other day at 9:15am and 5pm, starting 3 March 2027, 3 times"
    assert (await rig.trigger(done.id))["inWords"] == f"{done.in_words} in UTC"


async def test_an_interval_with_a_start_and_a_length_has_all_its_doses_and_no_more(rig):
    await remind(rig, "every 8 hours starting at 10am for 1 day")
    await live(rig, 36)
    assert await rung(rig) == ["3 10:00", "3 18:00", "4 02:00"]


async def test_a_skip_passes_over_the_next_one_or_a_range_and_is_not_caught_up(rig):
    pills = (await remind(rig, "daily at 9am")).id
    assert (await skip(rig, pills)).next[0].startswith("Thu 4 Mar")
    assert (
        await skip(rig, pills, "friday to saturday")
    ).skipped == "from Friday 5 March 2027 until Saturday 6 March 2027"
    assert "It skips what comes before that" in await rig.why(pills)
    await rig.advance(HOUR)
    for _ in range(4):
        await rig.advance(DAY)
    assert await rung(rig) == ["4 09:00", "7 09:00"]
    assert await rig.statuses(pills) == ["ok", "ok"] and "skipping" not in await rig.trigger(pills)


async def test_a_skip_can_be_undone_and_one_that_would_do_nothing_is_refused(rig):
    mondays = (await remind(rig, "mondays at 9am")).id
    with pytest.raises(BadInput, match="Nothing is due then"):
        await skip(rig, mondays, "tomorrow")
    await skip(rig, mondays, "next week")
    assert (await skip(rig, mondays, undo=True)).next[0].startswith("Mon 8 Mar")
    with pytest.raises(BadInput, match="no schedule to skip"):
        await skip(rig, (await remind(rig, "tomorrow")).id)


async def test_automation_cannot_skip(rig):
    pills, run = (await remind(rig, "daily at 9am")).id, Caller("run", space=rig.space, trigger="other")
    with pytest.raises(Denied):
        await rig.act(rescheduling.skip, rescheduling.Skip(id=pills), caller=run)


@pytest.mark.limit("skips_max")
async def test_skips_are_bounded(rig):
    pills = (await remind(rig, "daily at 9am")).id
    for _ in range(limits.skips_max):
        await skip(rig, pills)
    with pytest.raises(TooLarge, match="at most 100 skips"):
        await skip(rig, pills)


async def test_a_pause_ends_by_itself_even_if_the_device_was_off_then(rig):
    pills, call = (await remind(rig, "daily at 9am")).id, (await remind(rig, "tomorrow", "call")).id
    assert (await pause(rig, pills, "saturday")).until.startswith("Sat 6 Mar 2027 00:00")
    await pause(rig, call, "friday noon")
    await rig.advance(2 * DAY)
    assert await rig.said() == [] and "paused until Sat 6 Mar" in await rig.why(pills)
    await rig.restart("2027-03-06T10:00:00")
    assert sorted(await rig.said()) == ["call", "pills"]
    assert "pausedUntil" not in await rig.trigger(pills)


async def test_a_later_pause_or_resume_outranks_the_end_of_a_pause(rig):
    one, other = (await remind(rig, "daily at 9am")).id, (await remind(rig, "daily at 10am")).id
    await pause(rig, one, "tomorrow")
    await pause(rig, one)
    await pause(rig, other, "tomorrow")
    await rig.upsert({other: {"enabled": True}})
    await rig.upsert({other: {"enabled": False}})
    await rig.advance(3 * DAY)
    assert await rig.said() == []


async def test_a_pause_that_ends_on_two_devices_fires_once_and_yields_to_a_pause_made_apart(house):
    server, laptop = await house.add("server"), await house.add("laptop")
    pills, walk = (await remind(server, "daily at 9:30am")).id, (await remind(server, "daily at 10am", "walk")).id
    for each in (pills, walk):
        await pause(server, each, "at 8:30am")
    await house.advance(1)
    await house.stop(server)
    await pause(laptop, walk)
    await house.stop(laptop)
    await house.start(server)
    await live_together(house, 1)
    await house.start(laptop)
    await live_together(house, 2)
    assert await server.said() == await laptop.said() == ["pills"]


async def test_snoozing_a_fired_occurrence_moves_that_one_however_often(rig):
    pills = (await remind(rig, "daily at 9am")).id
    await rig.advance(HOUR)
    first, second = await snooze(rig, pills, "1h"), await snooze(rig, pills, "an hour later")
    await live(rig, 2)
    third = await snooze(rig, pills, "1h")
    await live(rig, 22)
    assert first.id == second.id == third.id
    assert await rung(rig) == ["3 09:00", "3 11:00", "3 12:00", "4 09:00"]
    assert (await snooze(rig, pills, "1h")).id != first.id


async def test_snoozing_the_coming_occurrence_moves_it_and_keeps_the_rest(rig):
    pills = (await remind(rig, "daily at 9am")).id
    assert "due on Wed 3 Mar 2027 09:00" in (await snooze(rig, pills, "an hour later")).assumed[0]
    await snooze(rig, pills, "11am")
    await live(rig, 25)
    assert await rung(rig) == ["3 11:00", "4 09:00"]


async def test_a_snooze_goes_with_its_reminder(rig):
    pills = (await remind(rig, "daily at 9am")).id
    await snooze(rig, pills, "noon")
    await rig.delete(pills)
    assert await rig.query(datasets.TRIGGERS) == []


async def test_a_move_counts_from_the_reminders_time_and_keeps_its_zone(rig):
    call, pills = await remind(rig, "friday 16:00"), await remind(rig, "weekdays at 9am", tz="Asia/Tokyo")
    later = await rig.call_tool("change", {"id": call.id, "when": "an hour later"})
    assert later["at"] == call.at + HOUR
    moved = await rig.act(rescheduling.move, rescheduling.Move(id=pills.id, when="10am", tz="UTC"))
    assert moved.in_words == "every weekday at 10am in Asia/Tokyo"


async def test_flying_east_drops_no_dose_and_flying_west_doubles_none(rig):
    await travel(rig, "Europe/London")
    await remind(rig, "daily at 9am wherever I am", tz="America/Lima")
    await live(rig, 18)  # It is 02:00 on the 4th in London, and 11:00 in Tokyo.
    await travel(rig, "asia/tokyo")
    await live(rig, 23)
    assert await rung(rig, "Asia/Tokyo") == ["3 18:00", "4 11:00", "5 09:00"]
    await rig.restart()
    await travel(rig, "Europe/London")  # The dose of the 5th is taken, and it is 01:00 on the 5th there.
    await live(rig, 33)
    assert (await rung(rig, "Europe/London"))[3:] == ["6 09:00"]


async def test_there_and_back_again_changes_nothing_and_others_stay_put(rig):
    pills = await remind(rig, "daily at 9am", follow=True)
    assert "settings zone" in pills.warnings[0]
    await remind(rig, "daily at 10am", "standup")
    await skip(rig, pills.id, "tomorrow")
    await live(rig, 2)
    for zone in ("America/Los_Angeles", "Asia/Tokyo", "UTC"):
        await travel(rig, zone)
    await live(rig, 48)
    assert await rung(rig) == ["3 09:00", "3 10:00", "4 10:00", "5 09:00", "5 10:00"]


async def test_an_owner_that_hears_of_a_journey_late_doubles_no_dose(house):
    server, laptop = await house.add("server"), await house.add("laptop")
    await remind(server, "daily at 9am", follow=True)
    await house.advance(1)
    await house.stop(server)
    await laptop.act(spaces.change_settings, {"zone": "America/New_York"})
    await house.stop(laptop)
    await house.start(server)
    await live_together(house, 1)
    await house.advance(40)  # It waits for the laptop first.
    await house.start(laptop)
    await live_together(house, 31)
    assert await rung(server) == ["3 09:00", "4 14:00"]


async def test_only_a_repeat_at_times_of_day_can_follow(rig):
    for when in ("tomorrow", "every 8 hours"):
        with pytest.raises(BadInput, match="can follow you"):
            await remind(rig, when, follow=True)


async def test_the_same_reminder_in_other_words_says_so(rig):
    first = await remind(rig, "every weekday at 7:30", "Take the pill")
    again = await remind(rig, "30 7 * * mon-fri", "take  the pill")
    assert f"already have this reminder, as {first.id}" in again.warnings[0]
    by_tool = await rig.call_tool("remind", {"when": "daily at 7:30am except weekends", "text": "take the pill"})
    assert by_tool["status"] == "unchanged"
    assert not (await remind(rig, "every day at 7:30", "Take the pill")).warnings
    await remind(rig, "tomorrow 9am")
    assert (await remind(rig, "thursday morning")).warnings and not (await remind(rig, "tomorrow 9:02")).warnings


async def test_the_default_times_are_settings(rig):
    changed = await rig.act(spaces.change_settings, {"defaultTime": "7.30 AM", "evening": "7"})
    assert (changed.default_time, changed.evening) == ("07:30", "19:00")
    assert "07:30" in (await remind(rig, "tomorrow")).local and "19:00" in (await remind(rig, "this evening")).local
    for name, value in {"night": "late", "zone": "Narnia"}.items():
        with pytest.raises(BadInput, match=name):
            await rig.act(spaces.change_settings, {name: value})


async def test_a_sentence_sets_all_its_reminders_or_none(rig):
    done = await remind(rig, None, "at 10am call the bank and at 3pm call the vet")
    assert [done.text, *(each.text for each in done.more)] == ["call the bank", "call the vet"]
    with pytest.raises(BadInput, match="Nothing was set"):
        await remind(rig, None, "tomorrow call Ann, and next friday call Bob")
    with pytest.raises(BadInput) as asked:
        await remind(rig, None, "call Bob next friday")
    assert (len(asked.value.details["choices"]), asked.value.details["text"]) == (2, "call Bob")
    assert len(await rig.query(datasets.TRIGGERS)) == 2


async def test_a_list_can_be_of_one_day(rig):
    for when, text in {"daily at 9am": "pills", "friday 8am": "bins", "mondays": "gym"}.items():
        await remind(rig, when, text)
    listed = await rig.listed(when="friday", tz="UTC")
    assert [(each["name"], each["dueAt"]) for each in listed] == [
        ("bins", instant("2027-03-05T08:00:00")),
        ("pills", instant("2027-03-05T09:00:00")),
    ]


@pytest.mark.limit("due_then_triggers_max")
async def test_a_list_of_one_day_is_bounded(rig):
    for first in range(0, limits.due_then_triggers_max, 500):
        await rig.upsert({f"r{n}": rig.reminder("x", HOUR) for n in range(first, first + 500)})
    assert await rig.listed(when="today", tz="UTC")
    await rig.upsert({"more": rig.reminder("x", HOUR)})
    with pytest.raises(TooLarge, match="without `when`"):
        await rig.listed(when="today", tz="UTC")


async def test_a_new_form_avoids_an_older_device_and_warns_if_it_is_pinned_to_one(house):
    server, laptop = await house.add("server"), await house.add("laptop")
    await house.advance(1)
    await laptop.device.store.write(lambda tx: tx.set(catalog.DEVICES, server.peer, {"scheduleForms": None}))
    plain, unpinned = await remind(laptop, "daily at 9am"), await remind(laptop, "every other day")
    assert [(await laptop.trigger(each.id))["owner"] for each in (plain, unpinned)] == [server.peer, laptop.peer]
    assert plain.warnings == unpinned.warnings == []
    pinned = await remind(laptop, "every other friday", on="server")
    assert pinned.warnings[0].startswith("server runs an older tickwell")
    assert (await laptop.trigger(pinned.id))["ownerNotice"] == pinned.warnings[0]
    assert "knows nothing of skips" in (await skip(laptop, plain.id)).warnings[0]


async def test_a_skipped_or_snoozed_occurrence_does_not_come_back_at_a_new_time_of_day(rig):
    pills = (await remind(rig, "daily at 9am and 6pm")).id
    await snooze(rig, pills, "at 11am")
    await skip(rig, pills, "tomorrow at 6pm")
    await rig.act(rescheduling.move, rescheduling.Move(id=pills, when="an hour later", tz="UTC"))
    await live(rig, 40)
    assert await rung(rig) == ["3 11:00", "3 19:00", "4 10:00"]
