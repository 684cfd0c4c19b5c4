"""What a device that comes back starts at once, and what waits for its peers."""

import asyncio
import itertools
from functools import partial

import pytest

from tests.simulation import faults
from tests.simulation.network import pair
from tests.simulation.simulate import simulate
from tests.simulation.workload import CALLER, REMIND, SLEEPER
from tickwell import limits
from tickwell.operations import diagnosis, runs, triggers
from tickwell.records import datasets, settings
from tickwell.scheduler.scheduler import Scheduler

WAIT_S = limits.peer_wait_seconds_default


def check(story, links=("direct",)):
    """A story's own assertions count as problems, beside the usual checks."""

    async def told(world, workload):
        for machine in world.machines:
            machine.clock.error = 0
        await asyncio.sleep(12)
        await story(world, workload, *world.machines[:2])

    outcome = simulate(4, told, links)
    assert not outcome.problems, "\n".join([*outcome.history, *outcome.problems])


def starts(world, trigger_id):
    return [start for key, found in world.truth.starts.items() if key[0] == trigger_id for start in found]


async def stop_all(world):
    await asyncio.sleep(1)
    for machine in world.machines:
        await machine.stop()
    await asyncio.sleep(20)


async def start_all(world):
    for machine in world.machines:
        if not machine.device:
            await machine.start()


@pytest.mark.limit("peer_wait_seconds_default")
@pytest.mark.parametrize(("setting", "wait_s"), [(None, WAIT_S), (90, 90), (0, 0)])
def test_what_is_overdue_waits_for_absent_peers_and_then_fires_in_order(setting, wait_s):
    async def story(world, workload, laptop, _):
        change = laptop.device.store.write(lambda tx: settings.change(tx, world.space, {"peerWaitS": setting}))
        await laptop.process.spawn(change)
        overdue = [await workload.create(laptop, REMIND, {"owner": laptop.peer}, seconds) for seconds in (9, 5, 7)]
        await stop_all(world)
        await laptop.start()
        back = world.loop.now
        await asyncio.sleep(wait_s + 3)
        assert all(wait_s - 1 < starts(world, each)[0].time - back < wait_s + 2 for each in overdue)
        assert [key[0] for key in world.truth.starts] == [overdue[1], overdue[2], overdue[0]]
        await start_all(world)

    check(story)


def test_what_is_set_or_asked_for_since_does_not_wait_and_an_edit_frees_nothing():
    async def story(world, workload, laptop, _):
        await workload.add_phone()
        overdue = await workload.create(laptop, REMIND, {"owner": laptop.peer}, due_in_s=5)
        await stop_all(world)
        await laptop.start()
        await workload.edit(laptop, overdue, {"name": "renamed"})
        fresh = await workload.create(laptop, CALLER, {}, due_in_s=1)
        asking = laptop.act(triggers.run_now, triggers.RunNow(id=overdue))
        asked = await laptop.process.spawn(asking)
        await asyncio.sleep(WAIT_S - 5)
        assert [start.occurrence[1] for start in starts(world, overdue)] == [asked.id]
        assert sorted(call.occurrence[0] for call in world.truth.calls) == ["notice", "notice", fresh]
        why = laptop.act(diagnosis.why, diagnosis.Why(id=overdue, tz="UTC"))
        assert "has just come back" in (await laptop.process.spawn(why)).why
        await start_all(world)

    check(story)


@pytest.mark.parametrize("links", [["direct"], ["relay"]], ids=str)
def test_it_fires_as_soon_as_it_has_caught_up(links):
    async def story(world, workload, laptop, server):
        overdue = await workload.create(server, REMIND, {"owner": laptop.peer}, due_in_s=5)
        await stop_all(world)
        await (laptop.start() if "relay" in links else start_all(world))
        await asyncio.sleep(3)
        assert starts(world, overdue)
        await start_all(world)

    check(story, links)


def test_the_wait_does_not_grow_with_the_history_that_is_still_to_come():
    async def story(world, workload, laptop, server):
        kept, cancelled = [await workload.create(server, REMIND, {"owner": laptop.peer}, due_in_s=5) for _ in "ab"]
        await asyncio.sleep(1)
        await laptop.stop()
        await workload.write_history(server, 800_000)
        await workload.cancel(server, cancelled)
        await asyncio.sleep(20)
        world.network.bytes_per_s[laptop.name] = 8_000
        await laptop.start()
        await asyncio.sleep(8)
        assert starts(world, kept) and len(laptop.witnessed.records) < 100
        await asyncio.sleep(120)
        assert not starts(world, cancelled)

    check(story)


def test_a_parked_run_that_was_cancelled_meanwhile_does_not_wake():
    async def story(world, workload, laptop, server):
        sleeper = await workload.create(laptop, SLEEPER, {"owner": laptop.peer}, due_in_s=-1)
        parked = asyncio.Event()
        laptop.device.store.listeners.append(lambda _: laptop.witnessed.spent_since and parked.set())
        await parked.wait()
        await asyncio.sleep(0.5)
        await laptop.stop()
        await workload.write_history(server, 300_000)
        [run] = [start.run for start in starts(world, sleeper)]
        await server.process.spawn(server.act(runs.cancel_run, run))
        await asyncio.sleep(700)  # Its record is no longer new enough to go ahead.
        world.network.bytes_per_s[laptop.name] = 8_000
        await laptop.start()
        await asyncio.sleep(60)
        receipt = laptop.witnessed.records[datasets.on_anchor(world.space, datasets.TRIGGER_RUNS), run]
        assert receipt.fields["status"] == "cancelled"
        await workload.cancel(server, sleeper)

    check(story)


def test_the_wait_does_not_count_against_a_fires_grace():
    async def story(world, workload, laptop, _):
        terms = {"kind": "cron", "spec": {"every_s": 100}, "until": laptop.clock.now() + 150, "graceS": 10}
        repeat = await workload.create(laptop, REMIND, terms | {"owner": laptop.peer})
        await stop_all(world)
        await asyncio.sleep(83)
        await laptop.start()
        await asyncio.sleep(WAIT_S + 2)
        assert len(starts(world, repeat)) == 1
        await start_all(world)

    check(story)


def test_a_brief_doze_does_not_wait_for_a_peer_that_was_long_gone():
    async def story(world, workload, server, laptop):
        await laptop.stop()
        await asyncio.sleep(60)
        due = await workload.create(server, REMIND, {"owner": server.peer}, due_in_s=3)
        await faults.sleep(server, 8, offline=False)
        await asyncio.sleep(3)
        assert starts(world, due)
        await laptop.start()

    check(story)


def test_a_run_that_outlasts_a_suspend_makes_no_call_that_its_failover_has_made():
    async def story(world, workload, laptop, server):
        laptop.step_s_min = 1
        await workload.create(laptop, CALLER, {"owner": laptop.peer, "failover": [server.peer]}, due_in_s=1)
        await world.next_start()
        world.network.silence(laptop.name)
        world.network.barred.update(itertools.permutations([machine.name for machine in world.machines], 2))
        await faults.sleep(laptop, 25, offline=True)
        await asyncio.sleep(10)
        world.network.barred.clear()
        await asyncio.sleep(20)
        assert [call.machine for call in world.truth.calls] == [server.name]

    check(story)


@pytest.mark.parametrize("absence", ["suspend", "crash"])
def test_a_run_gives_way_to_its_failover_though_the_trigger_has_moved_on(absence):
    async def story(world, workload, laptop, server):
        laptop.step_s_min = 3
        terms = {"kind": "cron", "spec": {"every_s": 20}, "until": laptop.clock.now() + 50}
        await workload.create(laptop, CALLER, terms | {"owner": laptop.peer, "failover": [server.peer]})
        await asyncio.sleep(21)
        if absence == "suspend":
            await faults.sleep(laptop, 40, offline=True)
        else:
            await laptop.crash(peers_notice=False)
            await asyncio.sleep(40)
            await laptop.start()
        await asyncio.sleep(30)
        assert len(world.truth.second_runs()) == 1
        assert [call.machine for call in world.truth.calls] == [server.name] * 2

    check(story)


def test_a_notice_that_a_crash_cut_short_is_sent_though_a_backlog_is_arriving():
    async def story(world, workload, server, laptop):
        await workload.add_phone()
        server.step_s_min = 2
        await workload.create(server, REMIND, {"owner": server.peer}, due_in_s=1)
        await asyncio.sleep(7)
        await server.crash(peers_notice=True)
        for absent in world.machines[2:]:
            await absent.stop()
        await asyncio.sleep(15)
        world.network.bytes_per_s[server.name] = 8_000
        await server.start()
        await asyncio.sleep(WAIT_S - 10)
        await workload.write_history(laptop, 200_000)  # It is still arriving when the wait for the others ends.
        await asyncio.sleep(60)
        assert [call.occurrence[0] for call in world.truth.calls] == ["notice"]
        await start_all(world)

    check(story)


def test_a_longer_wait_takes_effect_without_a_restart():
    async def story(world, workload, laptop, server):
        for wait_s in (0, 120):
            change = partial(settings.change, space=world.space, changes={"peerWaitS": wait_s})
            await laptop.process.spawn(laptop.device.store.write(change))
            job = await workload.create(server, REMIND, {"owner": laptop.peer}, due_in_s=5)
            await asyncio.sleep(1)
            await faults.sleep(laptop, 25, offline=True)
            world.network.cut.update(cut := [pair(laptop.name, other.name) for other in world.machines])
            await asyncio.sleep(8)
            assert bool(starts(world, job)) == (not wait_s)
            world.network.cut.subtract(cut)
            await asyncio.sleep(20)

    check(story)


def test_what_a_peer_sets_meanwhile_does_not_wait_for_a_third_device():
    async def story(world, workload, server, laptop):
        await stop_all(world)
        await laptop.start()
        await server.start()
        await asyncio.sleep(2)
        job = await workload.create(laptop, REMIND, {"owner": server.peer}, due_in_s=1)
        await asyncio.sleep(4)
        assert starts(world, job)
        await start_all(world)

    check(story)


def test_a_device_whose_scheduler_keeps_failing_is_failed_over(monkeypatch):
    failing, step = set(), Scheduler._take_a_step

    async def fails(scheduler):
        if scheduler in failing:
            raise RuntimeError
        await step(scheduler)

    async def story(world, workload, server, laptop):
        job = await workload.create(laptop, CALLER, {"owner": server.peer, "failover": [laptop.peer]}, due_in_s=4)
        failing.add(server.device.scheduler)
        await asyncio.sleep(5)
        assert laptop.device.mesh.presence.fault(server.peer) == "its scheduler has failed with RuntimeError"
        await asyncio.sleep(15)
        assert [start.machine for start in starts(world, job)] == [laptop.name]
        failing.clear()
        await asyncio.sleep(60)
        assert laptop.device.mesh.presence.can_fire(server.peer)
        world.problems[:] = [each for each in world.problems if "RuntimeError while starting what is due" not in each]

    monkeypatch.setattr(Scheduler, "_take_a_step", fails)
    check(story)
