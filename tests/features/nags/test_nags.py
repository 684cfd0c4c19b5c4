"""A reminder is open until it is answered, and may nag until then."""

from dataclasses import replace

import pytest

from tests.support import push
from tests.support.waiting import until
from tickwell import limits
from tickwell.features.notify import operations as notifying
from tickwell.operations import finishing, reminders, rescheduling, spaces, triggers
from tickwell.records import occurrences
from tickwell.records.authority import Caller
from tickwell.times import quiet_hours
from tickwell_spaces.errors import Refusal

HOUR = 3_600


async def remind(rig, when, text="pill", **options):
    return (
        await rig.act(reminders.remind, reminders.Remind.parse({"when": when, "text": text, "tz": "UTC"} | options))
    ).id


async def done(rig, which=None, **options):
    return await rig.act(finishing.done, finishing.Done(id=which, tz="UTC", **options))


async def snooze(rig, which, when):
    return await rig.act(rescheduling.snooze, rescheduling.Snooze(id=which, when=when, tz="UTC"))


async def still_open(rig):
    return [each.text for each in (await rig.act(finishing.list_open_reminders)).reminders]


async def live(rig, count, seconds):
    for _ in range(count):
        await rig.advance(seconds)


async def test_a_fired_reminder_is_open_until_it_is_done_and_its_history_says_when(rig):
    pill, walk = await remind(rig, "in 1 minute"), await remind(rig, "in 2 minutes", "walk")
    await live(rig, 2, 60)
    assert await still_open(rig) == ["walk", "pill"] and await rig.said() == ["pill", "walk"]
    assert (await done(rig)).id == walk
    await rig.advance(30)
    first, again = await done(rig, pill), await done(rig, pill)
    assert (first.already, again.already, again.done_at) == (False, True, rig.clock.wall)
    assert [run["doneAt"] for run in await rig.runs(pill)] == [rig.clock.wall] and await still_open(rig) == []
    with pytest.raises(Refusal, match="No reminder"):
        await done(rig)


async def test_saying_done_twice_never_passes_over_the_next_dose(rig):
    daily = await remind(rig, "every day at 9am")
    with pytest.raises(Refusal, match="skip"):
        await done(rig, daily, early=True)
    await rig.advance(HOUR)
    for _ in range(2):
        await done(rig, daily, early=True)
    await rig.advance(24 * HOUR)
    assert await rig.said() == ["pill", "pill"] and await still_open(rig) == ["pill"]


@pytest.mark.parametrize("when", ["at 9am", "every day at 9am"])
async def test_done_ends_a_snooze(rig, when):
    which = await remind(rig, when, nag="10m")
    await rig.advance(HOUR)
    await snooze(rig, which, "in 1 hour")
    await rig.advance(1_200)
    assert await still_open(rig) == []
    await done(rig, which)
    await live(rig, 3, HOUR)
    assert await rig.said() == ["pill"]


async def test_a_once_is_done_before_its_time_only_if_that_is_meant(rig):
    which = await remind(rig, "in 1 hour")
    with pytest.raises(Refusal, match="not due yet"):
        await done(rig, which)
    await done(rig, which, early=True)
    await rig.advance(HOUR)
    assert await rig.said() == [] and await rig.listed() == [] and "marked done" in await rig.why(which)


async def test_only_a_reminder_can_be_done_and_not_by_automation(rig):
    await rig.upsert({"job": rig.reminder("x", 0, program="agent:effect@v1"), "pill": rig.reminder("pill", 0)})
    await rig.settle()
    with pytest.raises(Refusal, match="not a reminder"):
        await done(rig, "job")
    with pytest.raises(Refusal, match="a trigger started"):
        await rig.act(finishing.done, finishing.Done(id="pill"), caller=Caller("run", space=rig.space, trigger="job"))


@pytest.mark.limit("late_seconds")
async def test_a_late_reminder_says_when_it_was_due(rig):
    for text, after in {"in time": -limits.late_seconds, "late": -limits.late_seconds - 60}.items():
        await rig.upsert({text: rig.reminder(text, after, tz="Asia/Tokyo")})
        await rig.advance(0)
    await rig.upsert({"now": rig.reminder("now", -rig.clock.wall)})
    await rig.settle()
    texts = sorted(each["text"].removeprefix("⏰ Reminder: ") for each in await rig.query("chat_messages"))
    assert texts == ["in time", "late (was due Wed 3 Mar 2027 16:58 JST)", "now"]


async def test_it_nags_until_it_is_done_and_a_restart_brings_no_burst(rig):
    which = await remind(rig, "in 1 minute", nag="every 10 min")
    await rig.advance(60)
    await live(rig, 2, 600)
    assert await rig.said() == ["pill", *["pill (still open; it was due Wed 3 Mar 2027 08:01 UTC)"] * 2]
    await rig.restart(at="2027-03-03T12:00")
    await rig.advance(599)
    assert len(await rig.said()) == 4
    await done(rig, which)
    await live(rig, 3, 600)
    assert len(await rig.said()) == 4


@pytest.mark.limit("nags_default", "nags_max")
async def test_nags_are_capped_and_the_next_occurrence_starts_afresh(rig):
    await remind(rig, "every day at 9am", nag="1m")
    await rig.advance(HOUR)
    await live(rig, limits.nags_default + 3, 60)
    assert len(await rig.said()) == 1 + limits.nags_default
    await rig.advance_to("2027-03-04T09:00")
    await rig.advance(60)
    assert (await rig.said())[-2:] == ["pill", "pill (still open; it was due Thu 4 Mar 2027 09:00 UTC)"]
    with pytest.raises(Refusal, match="100"):
        await remind(rig, "in 1 hour", nag="1m", nagTimes=limits.nags_max + 1)


async def test_nothing_nags_in_quiet_hours_or_while_it_is_paused(rig):
    settings = {"quietHours": "10pm to 7am", "zone": "Europe/Berlin"}
    assert (await rig.act(spaces.change_settings, settings)).quiet_hours == "22:00-07:00"
    which = await remind(rig, "every day at 20:55", nag="10m")
    await rig.advance_to("2027-03-03T20:55")
    await live(rig, 9, HOUR)
    assert await rig.said() == ["pill"]
    await rig.advance_to("2027-03-04T06:00")
    assert len(await rig.said()) == 2
    await rig.act(triggers.pause, triggers.Pause(id=which))
    await rig.advance(HOUR)
    assert len(await rig.said()) == 2


@pytest.mark.parametrize("typed", ["22:00-07:00", " 10 PM \u2013 7 AM ", "from 10 to 7", "22-7"])
def test_quiet_hours_as_people_type_them(typed):
    assert quiet_hours.canonical(typed) == "22:00-07:00"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("12:00-14:00", "12:00-14:00"), ("9-17", "09:00-17:00"), ("22-12", "22:00-12:00"), ("11am-7am", "11:00-07:00")],
)
def test_quiet_hours_may_be_by_day(typed, meant):
    assert quiet_hours.canonical(typed) == quiet_hours.canonical(meant) == meant


async def test_a_failover_carries_on_and_done_on_one_device_ends_it_on_all(house):
    server, laptop = await house.add("server"), await house.add("laptop")
    which = await remind(server, "in 2 seconds", nag="20s", on=server.peer, failover=[laptop.peer])
    await house.advance(23)
    assert len(await laptop.said()) == 2
    await house.stop(server)
    await house.advance(21)
    assert len(await laptop.said()) == 3
    await done(laptop, which)
    await house.start(server)
    await house.advance(25)
    assert len(await server.said()) == 3 and await still_open(server) == []
    assert [run["device"] for run in await server.query("agent_runs")] == [server.peer, laptop.peer]


async def test_a_snooze_that_a_button_asks_for_on_two_devices_fires_once(house):
    server, laptop = await house.add("server"), await house.add("laptop")
    which = await remind(server, "in 1 second", on=server.peer)
    await house.advance(1)
    ref = occurrences.Ref(server.space, which, (await server.trigger(which))["spec"]["at"])
    await house.stop(server)
    await laptop.device.store.write(lambda tx: occurrences.ask_snooze(tx, ref, ref.at + 40))
    await house.stop(laptop)
    await house.start(server)
    await server.device.store.write(lambda tx: occurrences.ask_snooze(tx, ref, ref.at + 40))
    await house.advance(42)
    await house.start(laptop)
    await house.advance(3)
    assert await laptop.said() == ["pill", "pill"]


@pytest.fixture
async def targets(rig, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with push.running() as mine, push.running() as shared, push.running() as partner:
        for name, service in {"mine": mine, "shared": shared, "partner": partner}.items():
            await rig.act(notifying.add_target, notifying.Add(url=service.url, name=name, namedOnly=name == "partner"))
        yield mine, shared, partner


async def delivered(rig, count):
    await until(lambda: rig.query("ledger", filter={"kind": "work.completed"}, offset=count - 1))
    assert len(await rig.query("ledger", filter={"kind": "work.requested"})) == count


async def test_a_reminder_reaches_those_it_names_and_a_named_only_target_nothing_else(rig, targets):
    for text, to in {"gift": ["Mine"], "bins": None, "dinner": ["mine, partner"], "diary": ["chat"]}.items():
        await remind(rig, "now", text, to=to)
    await delivered(rig, 5)
    assert [sorted(each["title"] for each in target.taken) for target in targets] == [
        ["bins", "dinner", "gift"],
        ["bins"],
        ["dinner"],
    ]
    with pytest.raises(Refusal, match="There are: mine, partner, shared"):
        await remind(rig, "now", to=["parnter"])
    with pytest.raises(Refusal, match="names no target"):
        await remind(rig, "now", to=[" , "])


async def test_a_reminders_failure_is_told_only_to_those_it_is_for(rig, targets):
    await rig.upsert({"gift": rig.reminder("gift", 0, name="gift") | {"args": {"text": "gift", "to": ["mine"]}}})
    await delivered(rig, 1)
    assert "gift failed" in targets[0].texts[0] and targets[1].taken == []


async def test_a_list_of_targets_that_cannot_be_read_reaches_nobody(rig, targets):
    fields = rig.reminder("gift", 0)
    await rig.upsert({"gift": fields | {"args": fields["args"] | {"to": "mine"}}})
    await rig.settle()
    assert await rig.said() == ["gift"] and await rig.query("ledger") == []


async def test_it_escalates_once_nags_go_unanswered(rig, targets):
    await remind(rig, "now", to=["mine"], nag="10m", escalate="partner", escalateAfter=2)
    for count in (1, 2, 4):
        await delivered(rig, count)
        assert len(targets[2].taken) == (count == 4)
        if count < 4:
            await rig.advance(600)


async def test_the_chat_and_the_tools_hear_done(rig):
    for said in ("done", "I took it", "Done, thanks!", "I've already taken them", "done with the pill", "pill is done"):
        await remind(rig, "now")
        await rig.advance(1)
        assert await rig.ask(said) == "✓ Mark “pill” as done.", said
    assert (await rig.ask("done")).startswith("Already done")
    await remind(rig, "in 1 hour", "the report")
    assert "✓" not in await rig.ask("I finished the report") and len(await rig.listed()) == 1

    client = Caller("mcp", space=rig.space)
    made = await rig.call_tool("remind", {"when": "now", "text": "walk", "nag": "5m"}, client)
    await rig.advance(1)
    assert (await rig.call_tool("done", {}, client))["id"] == made["id"]
    assert "done" in (await rig.call_tool("runs", {"id": made["id"]}, client))["runs"][0]


@pytest.mark.parametrize("gap_s", [600, 48 * HOUR])
async def test_done_answers_the_nag_that_has_just_come(rig, gap_s):
    await remind(rig, "now", nag=f"{gap_s}s")
    await rig.settle()
    await rig.advance(gap_s - 300)
    await remind(rig, "now", "walk")
    await rig.settle()
    await rig.advance(300)
    assert await still_open(rig) == ["pill", "walk"]
    assert await rig.ask("I took it") == "✓ Mark “pill” as done."


async def test_done_that_is_read_late_means_what_had_rung_when_it_was_written(rig):
    pill, written_at = await remind(rig, "in 1 hour"), rig.clock.wall + HOUR + 30
    await remind(rig, "in 3 hours", "walk")
    await rig.advance(4 * HOUR)

    def done_then(context):
        return finishing.done(replace(context, asked_earlier_at=written_at), finishing.Done())

    assert (await rig.act(done_then)).id == pill
    with pytest.raises(Refusal, match="No reminder"):
        await rig.act(done_then)


async def test_a_notice_that_waited_for_its_service_says_when_it_was_due(rig, targets):
    targets[0].status = 503
    await remind(rig, "now", to=["mine"])
    await until(lambda: rig.query("ledger", filter={"kind": "work.attempt_failed"}))
    targets[0].status = 200
    await rig.advance(HOUR)
    await delivered(rig, 1)
    [text] = targets[0].texts
    assert text.startswith("⏰ Reminder: pill (was due Wed 3 Mar 2027 ") and await rig.said() == ["pill"]


@pytest.mark.parametrize("is_done", [False, True])
async def test_retention_neither_reopens_a_reminder_nor_lifts_its_cap(rig, is_done):
    which = await remind(rig, "every 365 days", nag="7d", nagTimes=6)
    await rig.advance(365 * 24 * HOUR)
    if is_done:
        await done(rig, which)
    for _ in range(12):
        await rig.advance(7 * 24 * HOUR)
        await rig.device.sweeper.sweep()
    await rig.upsert({which: {"name": "renamed"}})
    await rig.advance(1)
    assert len(await rig.said()) == (1 if is_done else 7) and "open" not in (await rig.listed())[0]
