"""A run whose ending has expired elsewhere does not stay open, and its trigger keeps its outcome."""

import shutil

import pytest

from tests.retention.aging import DAY, HOUR, add_target, age, arrive, come_back, held, keep
from tests.support.waiting import until
from tickwell.operations import devices, work
from tickwell.records import datasets
from tickwell.runs.run import Triggered
from tickwell.scheduler import stale_runs
from tickwell_spaces.record import merge

NAP = 'def main(args):\n    sleep(args["s"])\n    use("chat@v1").say("woken")'


@pytest.fixture
async def server(house):
    server = await house.add("server")
    await server.deploy("nap@v1", NAP)
    return server


@pytest.fixture
async def laptop(house, server):
    return await house.add("laptop")


def nap(rig, seconds, **fields):
    return rig.reminder("", 0, program="nap@v1", args={"s": seconds}, owner=rig.peer) | fields


async def open_runs(rig):
    unended = {"status": {"$in": ["queued", "running", "sleeping", "awaiting_human"]}}
    return await rig.query("agent_trigger_runs", filter=unended) + await rig.query("agent_runs", filter=unended)


def has_open(rig, count):
    async def check():
        return len(await open_runs(rig)) == count

    return check


async def finish_naps(house, laptop, server, count):
    await house.settle()
    await house.stop(laptop)
    for _ in range(12):
        await server.advance(1)
    await until(has_open(server, count))
    await server.settle()


async def test_finished_runs_of_every_kind_close_and_a_long_sleep_stays(house, laptop, server):
    steps = "def parse_intent(p):\n    return p\ndef acquire(i, ctx):\n    sleep(5)\ndef commit(o, tx):\n    return 1"
    await server.deploy("job@v1", steps)
    await server.upsert({"short": nap(server, 5), "long": nap(server, 60 * DAY), "changed": nap(server, 5)})
    await server.run("sleep(5)", wait=False)
    await server.run(f"sleep({60 * DAY})", wait=False)
    work_id = await server.enqueue(work.Enqueue(program="job@v1", intent={}))
    await until(has_open(laptop, 6))
    await finish_naps(house, laptop, server, 2)
    await server.upsert({"changed": {"spec": {"at": house.clock.wall + 99 * DAY}}})
    await age(server, 41)
    assert await server.runs("short") == []

    await come_back(house, laptop)
    await until(has_open(laptop, 2))
    for rig in (laptop, server):
        assert [run["status"] for run in await open_runs(rig)] == ["sleeping"] * 2
        assert [(await rig.trigger(name))["lastStatus"] for name in ("short", "long")] == ["ok", "sleeping"]
        assert (await rig.act(work.work_state, work_id)).status == "completed"
        for name in ("agent_runs", "agent_trigger_runs"):
            assert await rig.query(name, filter={"status": "interrupted"}) == []


@pytest.mark.parametrize("synced", [False, True], ids=["before it syncs", "after"])
async def test_cancelling_a_finished_run_leaves_its_trigger_ok(house, laptop, server, synced):
    await server.upsert({"job": nap(server, 5)})
    [run] = await until(lambda: open_runs(laptop))
    [stale] = await held(laptop, runs := datasets.on_anchor(laptop.space, datasets.TRIGGER_RUNS))
    await finish_naps(house, laptop, server, 0)
    await age(server, 41)
    await house.stop(server)
    await laptop.start()
    if synced:
        await server.start()
        triggers = await held(server, dataset := runs._replace(name=datasets.TRIGGERS))
        await server.stop()
        await arrive(laptop, dataset, *triggers)
    result = await laptop.cancel_run(stale.id)
    assert result == ("already_completed" if synced else "requested")
    await laptop.stop()

    house.running.append(await server.start())
    await come_back(house, laptop)
    await until(has_open(laptop, 0))
    for rig in (laptop, server):
        shown = await rig.trigger("job")
        assert (shown["lastStatus"], shown["lastRunRef"]) == ("ok", run["id"])
        assert "interrupted" not in await rig.statuses("job")


async def test_an_orphans_true_ending_wins_when_it_arrives_later(house, laptop, server, service):
    await add_target(laptop, service)
    await server.upsert({"job": nap(server, 5)})
    await until(lambda: open_runs(laptop))
    await finish_naps(house, laptop, server, 0)
    places = [datasets.on_anchor(server.space, name) for name in (datasets.TRIGGERS, datasets.TRIGGER_RUNS)]
    truth = [await held(server, dataset) for dataset in places]
    await house.stop(server)
    house.running.append(await laptop.start())
    await laptop.act(devices.revoke_device, "server", devices.Revoke())
    await until(has_open(laptop, 0))
    assert (await laptop.statuses("job"), (await laptop.trigger("job"))["lastStatus"]) == (
        ["interrupted"],
        "interrupted",
    )
    await until(lambda: any("journal was lost" in text for text in service.texts))

    for dataset, [theirs] in zip(places, truth, strict=True):
        [ours] = await held(laptop, dataset)
        await arrive(laptop, dataset, merge(ours, theirs))
    [run] = await laptop.runs("job")
    assert (run["status"], run.get("error"), (await laptop.trigger("job"))["lastStatus"]) == ("ok", None, "ok")


async def test_an_orphan_takes_the_outcome_that_its_trigger_already_shows(house, laptop, server):
    await server.upsert({"job": nap(server, 5)})
    await until(lambda: open_runs(laptop))
    await finish_naps(house, laptop, server, 0)
    triggers = await held(server, dataset := datasets.on_anchor(server.space, datasets.TRIGGERS))
    await house.stop(server)
    house.running.append(await laptop.start())
    await arrive(laptop, dataset, *triggers)  # Ahead of the run's record.
    await laptop.act(devices.revoke_device, "server", devices.Revoke())
    await until(has_open(laptop, 0))
    assert (await laptop.statuses("job"), (await laptop.trigger("job"))["lastStatus"]) == (["ok"], "ok")


async def test_an_orphans_request_for_approval_is_withdrawn(house, laptop, server):
    await server.run('c.upsert_record(space, anchor, "notes", "n", {})', autonomy="confirm")
    await house.settle()
    await house.stop(server)
    await laptop.act(devices.revoke_device, "server", devices.Revoke())
    await until(has_open(laptop, 0))
    assert [each["status"] for each in await laptop.query("agent_approvals")] == ["withdrawn"]


async def test_an_approval_with_no_outcome_expires_only_after_its_time_is_up(rig):
    await keep(rig, keepAuditS=HOUR)
    await rig.run('c.upsert_record(space, anchor, "notes", "n", {})', autonomy="confirm")
    await age(rig, 0.5)
    assert len(await rig.approvals()) == 1
    await age(rig, 1)  # The scheduler sleeps through it, as another device's would.
    assert await rig.query("agent_approvals") == []


async def test_an_old_copy_of_a_home_does_not_resume_a_run_that_has_ended_since(house, laptop, server, tmp_path):
    await server.upsert({"job": nap(server, 5)})
    await house.settle()
    await house.stop(server)
    shutil.copytree(server.home.path, tmp_path / "old")
    await house.start(server)
    await house.advance(6)
    await house.stop(server)
    await keep(laptop, keepChatS=DAY)
    await age(laptop, 41)
    shutil.rmtree(server.home.path)
    (tmp_path / "old").rename(server.home.path)
    await come_back(house, server)
    await until(has_open(server, 0))
    assert (await server.said(), (await server.trigger("job"))["runCount"]) == ([], 1)


async def test_a_contest_for_an_old_occurrence_closes_once_its_trigger_has_moved_on(rig):
    await rig.upsert({"job": rig.reminder("job", 0, kind="cron", spec={"every_s": 60})})
    await rig.advance(60)
    await rig.advance(60)
    specs = [(await rig.device.engine.load(run["id"])).spec for run in await rig.runs("job")]
    specs.append(
        specs[1]._replace(cause=Triggered(specs[1].occurrence._replace(at=rig.clock.wall + 60)))
    )  # It never ran.
    [record] = await held(rig, datasets.on_anchor(rig.space, datasets.TRIGGERS))

    def are_over(tx):
        return [stale_runs.is_long_over(tx, spec, record) for spec in specs]

    assert await rig.device.store.write(are_over) == [False] * 3
    await age(rig, 41)
    assert await rig.device.store.write(are_over) == [True, True, False]
