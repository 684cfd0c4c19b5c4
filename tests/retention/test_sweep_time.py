"""When a device believes its clock enough to erase by it."""

import pytest

from tests.support.clock import instant
from tests.support.waiting import until
from tickwell.scheduler import retention

HOUR, DAY = 3_600, 86_400


@pytest.fixture
async def rig(rig):
    await rig.upsert({"job": rig.reminder("job", 0)})
    await rig.settle()
    return rig


async def start_and_sweep(rig, at):
    await rig.stop()
    await rig.clock.step(at - rig.clock.wall)
    await rig.start()
    await rig.device.sweeper.sweep()


@pytest.mark.parametrize(("days", "starts"), [(8, 5), (45, 2), (365, 2)])
async def test_a_device_that_is_seldom_on_sweeps_by_the_time_of_its_last_start(rig, days, starts):
    kept = []
    for _ in range(starts):
        await start_and_sweep(rig, rig.clock.wall + days * DAY)
        kept.append(await rig.statuses("job"))
    assert kept == [["ok"]] * (starts - 1) + [[]]


async def test_a_laptop_that_wakes_for_a_minute_at_a_time_sweeps(rig, monkeypatch):
    sweep, swept = retention.Sweeper.sweep, []

    async def noted(sweeper):
        await sweep(sweeper)
        swept.append(rig.clock.wall)

    monkeypatch.setattr(retention.Sweeper, "sweep", noted)
    for _ in range(5):
        await rig.clock.step(8 * DAY)
        await rig.advance(60)
        await until(lambda: rig.clock.wall in swept)
    assert await rig.statuses("job") == []


@pytest.mark.parametrize(
    "readings",
    [
        ["2098-01-01T12:00", "2098-01-01T15:00", "2098-01-01T19:00", "2027-03-03T20:00", "2027-03-12T08:00"],
        ["2027-03-11T08:00", "2098-01-01T12:00", "2027-03-19T08:00", "2098-01-20T12:00", "2027-03-27T08:00"],
        ["2098-01-01T12:00", "2105-01-01T12:00", "2027-03-04T08:00"],
        ["2027-09-03T12:00", "2027-09-03T18:00", "2027-03-04T08:00"],
        ["1970-01-02T00:00", "2098-01-01T12:00", "2027-03-04T08:00"],
    ],
)
async def test_a_wrong_clock_erases_nothing_across_restarts(rig, readings):
    for iso in readings:
        await start_and_sweep(rig, instant(iso + ":00"))
    assert await rig.statuses("job") == ["ok"]
