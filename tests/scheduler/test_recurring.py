"""Cron and interval triggers, on a fake clock that starts at 08:00 UTC on Wednesday 3 March 2027."""

from datetime import UTC, datetime

import pytest

from tests.support.clock import instant
from tickwell.operations import triggers
from tickwell.records import settings

MINUTE, HOUR, DAY = 60, 3600, 86_400
SLOW = 'def main(args):\n    sleep(25)\n    use("remind@v1").main(args)'


def cron(rig, text, tz="UTC", **fields):
    return {"job": rig.reminder("job", 0, kind="cron", spec={"cron": text, "tz": tz}, **fields)}


def every(rig, seconds, **fields):
    return {"job": rig.reminder("job", 0, kind="cron", spec={"every_s": seconds}, **fields)}


def clock_time(at):
    return f"{datetime.fromtimestamp(at, UTC):%a %H:%M:%S}"


async def history(rig):
    return [(run["status"], clock_time(run["scheduledAt"])) for run in await rig.runs("job")]


async def tick(rig, seconds, times):
    for _ in range(times):
        await rig.advance(seconds)


async def test_a_cron_is_armed_strictly_forward_and_fires_in_its_zone(rig):
    await rig.upsert(cron(rig, "0 9 * * *", "Europe/Berlin"))
    await rig.advance(1)
    assert (await rig.trigger("job"))["nextRunAt"] == instant("2027-03-04T08:00:00")
    await rig.advance_to("2027-03-04T08:00:00")
    await rig.advance(DAY)
    assert await history(rig) == [("ok", "Thu 08:00:00"), ("ok", "Fri 08:00:00")]
    trigger = await rig.trigger("job")
    assert (trigger["enabled"], trigger["runCount"], await rig.said()) == (True, 2, ["job", "job"])


async def test_an_interval_keeps_its_phase_across_a_restart(rig):
    await rig.advance_to("2027-03-03T19:40:00")
    await rig.upsert(every(rig, 4 * HOUR))
    await rig.advance(4 * HOUR)
    await rig.restart(at="2027-03-04T03:29:00")
    await rig.advance(11 * MINUTE)
    assert await history(rig) == [("ok", "Wed 23:40:00"), ("ok", "Thu 03:40:00")]


@pytest.mark.parametrize(("catch_up", "status", "run_by"), [(False, "skipped", "schedule"), (True, "ok", "catch-up")])
async def test_a_suspend_leaves_one_record_and_no_burst(rig, catch_up, status, run_by):
    await rig.upsert(every(rig, 10, catchUp=catch_up))
    await rig.settle()
    await rig.clock.step(78 * MINUTE)
    await rig.advance(1)
    [run] = await rig.runs("job")
    assert (run["status"], run["runBy"], clock_time(run["missedFrom"])) == (status, run_by, "Wed 08:00:10")
    await rig.advance(9)
    assert (await history(rig))[1:] == [("ok", "Wed 09:18:10")]


async def test_a_fire_within_its_grace_starts_late_even_after_others_were_missed(rig):
    await rig.upsert(cron(rig, "0 * * * *", graceS=120))
    await rig.restart(at="2027-03-03T11:01:59")
    await rig.restart(at="2027-03-03T12:02:01")
    assert await history(rig) == [("skipped", "Wed 10:00:00"), ("ok", "Wed 11:00:00"), ("skipped", "Wed 12:00:00")]


async def test_a_restart_with_catch_up_repeats_nothing(rig):
    await rig.upsert(cron(rig, "0 22 * * *", catchUp=True))
    await rig.advance_to("2027-03-03T22:00:00")
    await rig.restart(at="2027-03-03T22:30:00")
    await rig.advance_to("2027-03-04T21:59:59")
    assert await history(rig) == [("ok", "Wed 22:00:00")]


@pytest.mark.parametrize(("wakes", "status"), [("2027-03-05T17:59:00", "ok"), ("2027-03-07T10:00:00", "skipped")])
async def test_catch_up_is_only_within_its_window(rig, wakes, status):
    await rig.upsert(cron(rig, "0 16 * * 5", catchUp=True, catchUpWindowS=2 * HOUR))
    await rig.restart(at=wakes)
    assert await history(rig) == [(status, "Fri 16:00:00")]


async def test_the_devices_defaults_apply_where_a_trigger_does_not_say(rig):
    await rig.upsert(cron(rig, "0 9 * * *"))
    await rig.device.store.write(lambda tx: settings.change(tx, rig.space, {"graceS": HOUR, "timeoutS": 7}))
    await rig.restart(at="2027-03-03T09:59:00")
    [run] = await rig.runs("job")
    assert (await rig.device.engine.load(run["id"])).spec.budget.timeout_s == 7


async def test_an_edit_does_not_fire_for_a_time_just_past(rig):
    await rig.upsert(cron(rig, "20 11 * * *", catchUp=True))
    await rig.advance_to("2027-03-03T11:20:00")
    await rig.advance(10 * MINUTE)
    await rig.upsert(cron(rig, "25 11 * * *"))
    await rig.settle()
    await rig.advance_to("2027-03-04T11:25:00")
    assert await history(rig) == [("ok", "Wed 11:20:00"), ("ok", "Thu 11:25:00")]


async def test_what_fell_due_in_a_pause_is_neither_run_nor_missed(rig):
    await rig.upsert(every(rig, HOUR, catchUp=True, enabled=False))
    await rig.advance(5.5 * HOUR)
    await rig.upsert({"job": {"enabled": True}})
    await rig.settle()
    await rig.advance(HOUR / 2)
    assert await history(rig) == [("ok", "Wed 14:00:00")]


@pytest.mark.parametrize("spec", [{"cron": "0 */2 * * *"}, {"every_s": 2 * HOUR}])
@pytest.mark.parametrize("written_in_2098", [False, True])
async def test_a_clock_far_ahead_and_then_corrected_does_not_silence_it(rig, spec, written_in_2098):
    if written_in_2098:
        await rig.advance_to("2098-01-01T00:00:00")
    await rig.upsert({"job": rig.reminder("job", 0, kind="cron", spec=spec)})
    await rig.advance_to("2098-01-01T02:00:00")
    await rig.advance(2 * HOUR)
    ran = (await rig.trigger("job"))["runCount"]
    await rig.clock.step(instant("2027-03-03T08:59:59") - rig.clock.wall)
    await rig.advance(1)
    await rig.advance(HOUR)
    assert (await history(rig))[0] == ("ok", "Wed 10:00:00")
    assert (await rig.trigger("job"))["runCount"] == ran + 1 > 1


async def test_a_clock_set_back_a_little_repeats_nothing(rig):
    await rig.upsert(cron(rig, "0 9 * * *"))
    await rig.advance(HOUR)
    await rig.clock.step(-HOUR)
    await tick(rig, HOUR / 2, 4)
    assert await history(rig) == [("ok", "Wed 09:00:00")]


async def test_a_run_cut_short_ends_and_the_next_fires(rig):
    await rig.deploy("slow@v1", SLOW)
    await rig.upsert(cron(rig, "0 * * * *", program="slow@v1"))
    await rig.advance(HOUR)
    await rig.restart(at="2027-03-03T09:59:59")
    await rig.advance(1)
    assert await history(rig) == [("ok", "Wed 09:00:00"), ("sleeping", "Wed 10:00:00")]


@pytest.mark.parametrize(
    ("overlap", "statuses"),
    [
        (None, ["ok", "skipped", "skipped", "sleeping"]),
        ("queue", ["ok", "sleeping", "queued", "queued"]),
        ("allow", ["ok", "sleeping", "sleeping", "sleeping"]),
    ],
)
async def test_overlap(rig, overlap, statuses):
    await rig.deploy("slow@v1", SLOW)
    await rig.upsert(every(rig, 10, program="slow@v1", overlap=overlap))
    await tick(rig, 5, 8)
    assert [run["status"] for run in sorted(await rig.runs("job"), key=lambda run: run["scheduledAt"])] == statuses
    assert (await rig.trigger("job"))["runCount"] == 1


async def test_queued_runs_survive_a_restart_and_are_cancelled_by_a_pause(rig):
    await rig.deploy("slow@v1", SLOW)
    await rig.upsert(every(rig, 10, program="slow@v1", overlap="queue"))
    await tick(rig, 10, 3)
    await rig.restart()
    await rig.advance(5)
    await rig.upsert({"job": {"enabled": False}})
    await rig.advance(25)
    assert sorted(await rig.statuses("job")) == ["cancelled", "ok", "ok"]


@pytest.mark.parametrize("terms", [{"maxRuns": 2}, {"until": instant("2027-03-03T08:00:29")}])
async def test_it_finishes_at_its_limit_and_goes_on_if_that_is_lifted(rig, terms):
    await rig.upsert(every(rig, 10, **terms))
    await tick(rig, 10, 5)
    trigger = await rig.trigger("job")
    assert (trigger["enabled"], trigger["finished"], await rig.statuses("job")) == (False, True, ["ok", "ok"])
    await rig.upsert({"job": dict.fromkeys(terms)})
    await rig.advance(10)
    assert (await history(rig))[2:] == [("ok", "Wed 08:01:00")]


async def test_max_runs_counts_the_runs_under_way(rig):
    await rig.deploy("slow@v1", SLOW)
    await rig.upsert(every(rig, 5, program="slow@v1", overlap="allow", maxRuns=2))
    await tick(rig, 5, 10)
    assert await rig.statuses("job") == ["ok", "ok"]


async def test_jitter_is_never_early_and_never_drops_a_fire(rig):
    await rig.upsert(every(rig, 10, jitterS=300))
    await tick(rig, 1, 109)
    runs = (await rig.runs("job"))[:9]
    delays = [run["ts"] - run["scheduledAt"] for run in runs]
    assert [run["status"] for run in runs] == ["ok"] * 9
    assert min(delays) >= 0 and max(delays) <= 10 and len(set(delays)) > 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"spec": {"every_s": 60, "once": True}}, "'once'"),
        ({"spec": {"every_s": 60, "catchUp": True}}, "beside spec"),
        ({"spec": {"every_s": 60, "cron": "* * * * *"}}, "'cron'"),
        ({"spec": {"every_s": 0.01}}, "from 1 to"),
        ({"spec": {"every_s": "60"}}, "number of seconds"),
        ({"spec": {"cron": "0 9 30 2 *"}}, "never"),
        ({"spec": {"cron": "0 9 * * *", "tz": "Mars/Olympus"}}, "not a time zone"),
        ({"spec": {}}, "spec.cron is missing"),
        ({"until": 1771005600000}, "milliseconds"),
        ({"overlap": "stack"}, "overlap"),
        ({"retry": {"tries": 2}}, "retry.tries"),
    ],
)
async def test_a_definition_that_cannot_fire_names_its_fault(rig, fields, cause):
    await rig.upsert({"job": every(rig, 60)["job"] | fields})
    trigger = await rig.trigger("job")
    assert trigger["lastStatus"] == "invalid_spec" and cause in trigger["lastError"]


async def test_day_fields_that_are_ored_get_a_warning(rig):
    [warning] = (await rig.upsert(cron(rig, "30 5 1-7 * 1"))).warnings
    assert "1#1" in warning.reason


@pytest.mark.parametrize("fraction", [0.0001, 0.0004, 0.0005, 0.0009])
async def test_a_new_interval_waits_one_whole_period_whatever_the_clocks_fraction(rig, fraction):
    await rig.advance(fraction)
    await rig.upsert(every(rig, HOUR))
    await rig.advance(HOUR - 1)
    assert await history(rig) == []
    await tick(rig, 1, 2)
    assert await history(rig) == [("ok", "Wed 09:00:00")]


async def test_neither_a_run_by_hand_nor_one_that_never_began_uses_up_max_runs(rig):
    await rig.deploy("slow@v1", SLOW)
    await rig.upsert(every(rig, 10, program="slow@v1", overlap="queue", maxRuns=1))
    await rig.act(triggers.run_now, triggers.RunNow(id="job"))
    await rig.settle()
    await rig.advance(10)
    await rig.upsert({"job": {"enabled": False}})
    await rig.advance(15)
    await rig.upsert({"job": {"enabled": True}})
    await tick(rig, 5, 10)
    assert sorted(await rig.statuses("job")) == ["cancelled", "ok", "ok"]


async def test_a_queued_run_starts_as_its_trigger_is_then_defined(rig):
    await rig.deploy("slow@v1", SLOW)
    await rig.upsert(every(rig, 20, program="slow@v1", overlap="queue", maxRuns=2, grants=["http:example.test"]))
    await tick(rig, 20, 2)
    await rig.upsert({"job": {"grants": None, "program": "remind@v1"}})
    await rig.advance(5)
    order = (await rig.device.engine.load((await rig.runs("job"))[-1]["id"])).spec
    assert (order.program, order.grants, await rig.said()) == ("remind@v1", (), ["job", "job"])


async def test_a_change_of_jitter_records_no_miss(rig):
    await rig.upsert(every(rig, HOUR, jitterS=HOUR, graceS=1))
    await rig.advance((await rig.trigger("job"))["nextRunAt"] - rig.clock.wall - 0.01)
    await rig.upsert({"job": {"jitterS": 0}})
    await rig.settle()
    assert await history(rig) == []
