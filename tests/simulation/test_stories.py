"""Histories that few seeds stumble on, told outright. The usual checks judge each."""

import asyncio

import pytest

from tests.simulation import faults
from tests.simulation.simulate import simulate
from tests.simulation.workload import GROUP, REMIND, SLEEPER


async def handed_over_mid_run(world, workload):
    a, b, *_ = world.machines
    a.step_s_min = 3
    trigger_id = await workload.create(a, REMIND, {"owner": a.peer}, due_in_s=2)
    await world.next_start()
    await workload.edit(a, trigger_id, {"owner": b.peer})
    await asyncio.sleep(1)


async def a_run_is_handed_over_and_then_lost_under_an_old_copy(world, workload):
    await handed_over_mid_run(world, workload)
    await world.machines[0].overwrite()
    await world.machines[0].start()


async def a_run_is_handed_over_and_then_lost_with_a_revoked_device(world, workload):
    a, b, c, *_ = world.machines
    await handed_over_mid_run(world, workload)
    await b.revoke(a, successor=c)


async def a_group_loses_and_regains_a_trigger_while_a_member_is_off(world, workload):
    a, b, *_ = workload.group
    await b.stop()
    trigger_id = await workload.create(a, REMIND, {"owner": a.peer}, due_in_s=3)
    await workload.edit(a, trigger_id, {"owner": "all:" + GROUP})
    a.step_s_min = 5
    while (await world.next_start())[1] is not a:
        pass
    for owner in (b.peer, "all:" + GROUP):
        await workload.edit(a, trigger_id, {"owner": owner})
        await asyncio.sleep(0.5)
    await b.start()


async def an_old_copy_hears_only_later_of_a_run_that_it_had_parked(world, workload):
    a, *others = world.machines
    await workload.create(a, SLEEPER, {"owner": a.peer}, due_in_s=1)
    parked = asyncio.Event()
    a.device.store.listeners.append(lambda _: a.witnessed.spent_since and parked.set())
    await parked.wait()
    await asyncio.sleep(0.5)
    await a.overwrite()
    for other in others:
        await other.stop()
    await a.start()
    await asyncio.sleep(8)
    for other in others:
        await other.start()


async def a_device_sleeps_while_it_is_still_catching_up(world, workload):
    a, b, absent, *_ = world.machines
    await absent.stop()
    await asyncio.sleep(11)
    await workload.create(a, REMIND, {"owner": a.peer, "failover": [b.peer]}, due_in_s=10)
    await a.stop()
    await a.start()
    await asyncio.sleep(4.99)
    await faults.sleep(a, 25, offline=True)
    await asyncio.sleep(6)
    await absent.start()


async def an_event_trigger_passes_to_a_whole_group_and_back(world, workload):
    a, b, *_ = workload.group
    world.truth.calm, outsider = True, next((m for m in world.machines if m not in workload.group), b)
    trigger_id = await workload.listen(a, {"owner": a.peer})
    for owner in ("all:" + GROUP, outsider.peer):
        await asyncio.sleep(1)
        await workload.write_event(a)
        await asyncio.sleep(6)
        await workload.edit(a, trigger_id, {"owner": owner})
    await asyncio.sleep(60)


async def an_interval_passes_to_a_whole_group_and_back(world, workload):
    a, b, *_ = workload.group
    outsider = next((m for m in world.machines if m not in workload.group), b)
    fields = {"kind": "cron", "spec": {"every_s": 15}, "until": a.clock.now() + 50, "catchUp": True, "owner": a.peer}
    trigger_id = await workload.create(a, REMIND, fields)
    await asyncio.sleep(8)
    for owner in ("all:" + GROUP, outsider.peer):
        await asyncio.sleep(15)
        await workload.edit(a, trigger_id, {"owner": owner})


def test_in_calm_weather_some_machine_can_always_be_dialled():
    async def story(world, _):
        world.truth.calm, names = True, [machine.name for machine in world.machines]
        hiding = asyncio.gather(*(faults.one_way(world) for _ in range(50)))
        await asyncio.sleep(1)
        assert any(all(world.network.can_dial(caller, listener) for caller in names) for listener in names)
        await hiding

    outcome = simulate(1, story)
    assert not outcome.problems, "\n".join([*outcome.history, *outcome.problems])


@pytest.mark.parametrize(
    "story",
    [
        a_run_is_handed_over_and_then_lost_under_an_old_copy,
        a_run_is_handed_over_and_then_lost_with_a_revoked_device,
        a_group_loses_and_regains_a_trigger_while_a_member_is_off,
        an_old_copy_hears_only_later_of_a_run_that_it_had_parked,
        a_device_sleeps_while_it_is_still_catching_up,
        an_event_trigger_passes_to_a_whole_group_and_back,
        an_interval_passes_to_a_whole_group_and_back,
    ],
)
def test_devices_keep_their_promises_when(story):
    outcome = simulate(1, story)
    assert not outcome.problems, "\n".join(outcome.history)
    assert outcome.counts["occurrences"]
