"""Runs whose ends wait while a crowd has its effects."""

import pytest

from tests.support.waiting import until
from tickwell import limits
from tickwell.operations import diagnosis
from tickwell.runs import endings

COUNT = 40
NAMES = sorted(map(str, range(COUNT)))


@pytest.fixture
def crowd(monkeypatch):
    """Any run is in one, until it is dispersed."""
    monkeypatch.setattr(endings, "_CROWD", -1)

    def disperse(rig):
        monkeypatch.undo()
        rig.device.engine._endings.reconsider()

    return disperse


async def returned(rig, **fields):
    await rig.upsert({name: rig.reminder(name, after=0, **fields) for name in NAMES})
    await until(lambda: len(rig.device.engine._endings.waiting) == COUNT)


async def assert_each_ran_once(rig):
    await rig.settle()
    assert sorted(await rig.said()) == NAMES
    assert [run["status"] for run in await rig.query("agent_trigger_runs")] == ["ok"] * COUNT


async def test_messages_go_first_and_receipts_follow(rig, crowd):
    await returned(rig)
    assert (sorted(await rig.said()), await rig.query("agent_trigger_runs")) == (NAMES, [])
    crowd(rig)
    await assert_each_ran_once(rig)
    assert {(each["runCount"], each["enabled"]) for each in await rig.query("agent_triggers")} == {(1, False)}


async def test_a_stop_records_the_ends_that_wait(rig, crowd):
    await returned(rig)
    engine = rig.device.engine
    await engine.close()
    assert len(await until(lambda: rig.query("agent_trigger_runs"))) == COUNT


async def test_new_args_re_arm_a_once_whose_end_waits(rig, crowd):
    await returned(rig)
    why = await diagnosis.why(rig.device.store, rig.space, diagnosis.Why(id="1", tz="UTC"), rig.clock.now())
    assert why.startswith("It has just fired")
    await rig.upsert({"1": {"args": rig.reminder("again", 0)["args"]}})
    crowd(rig)
    await rig.settle()
    assert sorted(await rig.said()) == [*NAMES, "again"]


async def test_ends_wait_only_so_long(rig, crowd):
    await returned(rig)
    await rig.upsert({"later": rig.reminder("later", after=limits.late_end_seconds)})
    await rig.advance(limits.late_end_seconds)
    assert len(await rig.query("agent_trigger_runs")) == COUNT + 1


async def test_ends_that_were_cut_off_are_recorded_at_the_next_start(rig, crowd):
    await returned(rig)
    rig.device.engine._endings._recording.cancel()
    await rig.stop()
    crowd(rig)
    await rig.start()
    await assert_each_ran_once(rig)


async def test_a_run_that_has_returned_is_past_stopping(rig, crowd):
    await returned(rig)
    await rig.delete("7")
    assert await until(lambda: rig.statuses("7")) == ["ok"]
    crowd(rig)
    await assert_each_ran_once(rig)


async def test_an_edit_meanwhile_fires_nothing_and_a_snooze_is_kept(rig, crowd):
    await returned(rig)
    await rig.upsert({"1": {"name": "renamed"}, "2": {"spec": {"at": rig.clock.now() + 60}}})
    crowd(rig)
    await assert_each_ran_once(rig)
    await rig.advance(60)
    assert sorted(await rig.said()) == sorted([*NAMES, "2"])


async def test_only_so_many_wait(rig, crowd, monkeypatch):
    monkeypatch.setattr(limits, "late_ends_max", 4)
    await rig.upsert({name: rig.reminder(name, after=0) for name in NAMES})
    assert await until(lambda: rig.query("agent_trigger_runs", offset=COUNT - 4))


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "cron", "spec": {"every_s": 60}},
        {"overlap": "queue"},
        {"failover": ["f" * 32]},
        {"program": "agent:remind@v1", "args": {}},
    ],
    ids=["recurring", "queued", "with a failover", "failed"],
)
async def test_an_end_that_something_may_go_by_never_waits(rig, crowd, fields):
    await rig.upsert({"one": rig.reminder("one", after=0) | fields})
    await rig.advance(60)
    assert len(await rig.runs("one")) == 1


async def test_a_second_worker_starts_ahead_of_a_crowd_and_not_of_one_run(rig, monkeypatch):
    warmed = []
    monkeypatch.setattr(rig.device.engine.around.sandbox, "warm_up", lambda: warmed.append(rig.clock.now()))
    await rig.upsert({"one": rig.reminder("one", after=10)} | {name: rig.reminder(name, after=20) for name in NAMES})
    await rig.settle()
    began = rig.clock.now()
    for _ in range(20):
        await rig.advance(1)
    assert len(await rig.said()) == COUNT + 1
    assert warmed == [began + 19]
