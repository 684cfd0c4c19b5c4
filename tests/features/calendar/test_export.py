"""Upcoming reminders as a calendar: what a calendar library reads in it is what the device then does."""

from datetime import UTC, datetime

import icalendar
import pytest
import recurring_ical_events

from tests.support.clock import instant
from tickwell import limits
from tickwell.features.calendar import feed, upcoming
from tickwell.operations import reminders, rescheduling, triggers
from tickwell.records import settings

TZ, HOUR, DAY = "America/New_York", 3_600, 86_400


async def exported(rig):
    return await rig.act(feed.export_ics)


async def events(rig):
    calendar = icalendar.Calendar.from_ical((await exported(rig)).ics)
    assert not [part.errors for part in calendar.walk() if part.errors]
    found = recurring_ical_events.of(calendar).between(
        datetime(2020, 1, 1, tzinfo=UTC), datetime(2040, 1, 1, tzinfo=UTC)
    )
    return sorted(found, key=lambda event: event.start)


async def listed(rig):
    return [(event.start.timestamp(), str(event["summary"])) for event in await events(rig)]


async def remind(rig, when, text, **more):
    return (await rig.act(reminders.remind, reminders.Remind(when=when, text=text, tz=TZ, **more))).id


async def pause(rig, trigger_id, until=None):
    await rig.act(triggers.pause, triggers.Pause(id=trigger_id, until=until, tz=TZ))


def repeat(rig, text, spec, **fields):
    return rig.reminder(text, 0, kind="cron", spec=spec, **fields)


async def assert_fires_as_listed(rig, until):
    """Each event fires within its second and not before, and nothing else fires."""
    due = [each for each in await listed(rig) if each[0] < instant(until)]
    earlier = len(await rig.said())
    for at in sorted({at for at, _ in due}):
        await rig.advance(max(0, at - 0.01 - rig.clock.wall))
        assert sorted((await rig.said())[earlier:]) == sorted(text for when, text in due if when < at)
        await rig.advance(at + 0.999 - rig.clock.wall)
        assert sorted((await rig.said())[earlier:]) == sorted(text for when, text in due if when <= at)
    await rig.advance_to(until)
    assert len(await rig.said()) == earlier + len(due)
    return [text for _, text in due]


async def test_schedules_fire_as_listed_across_a_change_of_the_clocks(rig):
    await remind(rig, "every day at 2:30am starting march 12 until march 15", "in the gap")
    await remind(rig, "every other tuesday at 9am", "rule")
    await remind(rig, "every 30 hours 3 times", "interval")
    await remind(rig, "march 15 at 8am", "once")
    await rig.upsert({"j": repeat(rig, "jitter", {"cron": "0 9 * * 1", "tz": "Asia/Tokyo"}, jitterS=HOUR)})
    texts = await assert_fires_as_listed(rig, "2027-03-17T00:00")
    assert [texts.count(each) for each in ("in the gap", "rule", "interval", "once", "jitter")] == [4, 1, 3, 1, 2]


async def test_skips_snoozes_and_pauses_fire_as_listed(rig):
    skipped, snoozed = await remind(rig, "daily at 9am", "skipped"), await remind(rig, "daily at 10am", "snoozed")
    await rig.act(rescheduling.skip, rescheduling.Skip(id=skipped, when="4 to 6 march", tz=TZ))
    await rig.act(rescheduling.snooze, rescheduling.Snooze(id=snoozed, when="today 4pm", tz=TZ))
    await pause(rig, await remind(rig, "daily at 11am", "resumes"), "saturday")
    await pause(rig, await remind(rig, "0 0 * * *", "at the pause's end"), "saturday")
    await pause(rig, await remind(rig, "tomorrow 1pm", "held back"), "saturday")
    await pause(rig, await remind(rig, "daily at 3pm", "paused for good"))
    assert (instant("2027-03-03T21:00"), "snoozed") in await listed(rig)
    texts = await assert_fires_as_listed(rig, "2027-03-08T00:00")
    counts = [texts.count(each) for each in ("skipped", "snoozed", "resumes", "held back", "paused for good")]
    assert counts == [2, 5, 2, 1, 0]


async def test_a_reminder_that_follows_the_person_is_listed_in_their_zone_even_while_paused(rig):
    await remind(rig, "daily at 8am", "live", follow=True)
    await pause(rig, await remind(rig, "daily at 9am", "paused", follow=True), "friday")
    await rig.device.store.write(lambda tx: settings.change(tx, rig.space, {"zone": "America/Los_Angeles"}))
    await rig.settle()
    assert (instant("2027-03-05T17:00"), "paused") in await listed(rig)
    await assert_fires_as_listed(rig, "2027-03-07T00:00")


async def test_runs_that_are_used_count_and_a_fire_that_jitter_delays_is_still_to_come(rig):
    await rig.upsert({"j": repeat(rig, "jitter", {"every_s": DAY}, jitterS=DAY, maxRuns=3)})
    before = await listed(rig)
    await rig.advance(before[0][0] - 0.01 - rig.clock.wall)
    assert await listed(rig) == before and len(before) == 3
    await rig.advance(2)
    assert await listed(rig) == before[1:]


async def test_only_live_reminders_are_listed_and_a_calendar_of_none_is_valid(rig):
    await rig.upsert(
        {
            "fired": rig.reminder("fired", 1),
            "cancelled": rig.reminder("cancelled", HOUR),
            "other": rig.reminder("other", HOUR, program="backup@v1"),
            "by hand": rig.reminder("by hand", HOUR, autonomy="manual"),
            "invalid": repeat(rig, "invalid", {"cron": "never"}),
            "manual": rig.reminder("manual", 0, kind="manual", spec={}),
        }
    )
    await rig.delete("cancelled")
    await rig.advance(2)
    assert await listed(rig) == []
    assert icalendar.Calendar.from_ical((await exported(rig)).ics).subcomponents


async def test_uids_are_distinct_and_last_and_do_not_give_the_space_away(rig):
    once, _ = await remind(rig, "friday 5pm", "once"), await remind(rig, "daily at 9am 3 times", "daily")
    before, text = [str(event["uid"]) for event in await events(rig)], (await exported(rig)).ics
    await rig.advance(60)
    assert (await exported(rig)).ics == text and rig.space not in text.replace("\r\n ", "")
    await rig.advance_to("2027-03-03T14:00:01")
    await rig.act(rescheduling.move, rescheduling.Move(id=once, when="sunday", tz=TZ))
    assert [str(event["uid"]) for event in await events(rig)] == before[1:] and len(set(before)) == 4


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ('a, b; c: "d" 100%2C <b>', None),
        ("C:\\New\\notes\\, \\\\ \\", None),
        ("薬を飲む💊" * 100, None),
        ("x\r\nEND:VEVENT\rBEGIN:VEVENT\u2028SUMMARY:y", "x\nEND:VEVENT\nBEGIN:VEVENT\nSUMMARY:y"),
        ("a\x00\x07\x1b[31m\x7fb\tc", "a[31mb\tc"),
        ("\x07", "(reminder with no text)"),
        (7, "7"),
    ],
    ids=["punctuation", "backslashes", "long", "lines", "controls", "nothing", "number"],
)
async def test_text_stays_text(rig, text, kept):
    await rig.upsert({"a": rig.reminder(text, HOUR)})
    [event] = await events(rig)
    assert str(event.get("description", event["summary"])) == (kept or text)
    assert len(event["summary"]) <= 200 and "\n" not in event["summary"]
    for line in (await exported(rig)).ics.split("\r\n"):
        assert len(line.encode()) <= 75 and line.replace("\t", "").isprintable()


@pytest.mark.limit("ics_days_ahead")
async def test_a_repeat_ends_at_the_horizon_but_a_next_fire_is_listed_however_far_off(rig):
    await remind(rig, "daily at 9am", "daily")
    await remind(rig, "every year on december 1", "yearly")
    await rig.upsert({"far": rig.reminder("far", 3_000 * DAY)})
    assert [text for _, text in await listed(rig)] == ["daily"] * limits.ics_days_ahead + ["yearly", "far"]
    assert (await exported(rig)).warnings == []


@pytest.mark.limit("ics_repeats_max")
async def test_a_frequent_repeat_is_cut_and_leaves_room_for_others(rig):
    await rig.upsert({"often": repeat(rig, "often", {"every_s": 60}), "later": rig.reminder("later", 30 * DAY)})
    reply, (*_, last, later) = await exported(rig), await events(rig)
    assert reply.events == limits.ics_repeats_max + 1 and later["summary"] == "later"
    assert "often" in reply.warnings[0] and "goes on" in last["description"]
    assert icalendar.Calendar.from_ical(reply.ics)["x-wr-caldesc"].startswith("Only the first 500")


@pytest.mark.limit("ics_events_max")
async def test_the_soonest_events_are_kept_and_other_programs_take_no_room(rig, monkeypatch):
    monkeypatch.setattr(limits, "ics_events_max", 5)
    await rig.upsert({f"other{n}": rig.reminder("", 60, program="backup@v1") for n in range(10)})
    await rig.upsert({f"r{9 - n}": rig.reminder(f"r{n}", n * HOUR) for n in range(1, 6)})
    assert (await exported(rig)).warnings == []
    await rig.upsert({"repeat": repeat(rig, "repeat", {"every_s": 1.6 * HOUR})})
    assert [text for _, text in await listed(rig)] == ["r1", "repeat", "r2", "r3", "repeat"]
    assert "at most 5 events" in (await exported(rig)).warnings[0]


@pytest.mark.parametrize("statement", [upcoming._SWITCHED_ON, upcoming._RESUMING], ids=["switched on", "resuming"])
async def test_records_are_reached_through_the_board_and_never_scanned(rig, statement):
    given = dict.fromkeys(("space", "object_id", "name", "program", "now", "count"), 1)
    rows = await rig.device.store.read(
        lambda read: read.sql.execute(f"EXPLAIN QUERY PLAN {statement}", given).fetchall()
    )
    steps = [row[-1] for row in rows]
    assert steps[0].startswith("SEARCH board") and "(dataset=? AND id=?)" in steps[1], steps
    assert statement == upcoming._RESUMING or not [step for step in steps if "TEMP B-TREE" in step]
