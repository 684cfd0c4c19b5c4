"""Histories in which a trigger's owners change just as another device starts its fire."""

import asyncio

import pytest

from tests.simulation.network import pair
from tests.simulation.relay import RELAY
from tests.simulation.simulate import simulate
from tests.simulation.test_leases import on_one_clock
from tests.simulation.workload import CALLER, GROUP
from tickwell import limits
from tickwell.operations import devices


async def _overdue_with_its_owner_away(world, workload):
    a, b, c, *_ = world.machines
    job = await workload.create(a, CALLER, {"owner": a.peer}, due_in_s=5)
    await asyncio.sleep(1)
    await a.stop()
    await asyncio.sleep(15)
    return job, a, b, c


async def two_devices_each_pin_it_to_themselves(world, workload):
    job, a, b, c = await _overdue_with_its_owner_away(world, workload)
    await asyncio.gather(*(workload.edit(each, job, {"owner": each.peer}) for each in (b, c)))
    await asyncio.sleep(20)
    await a.start()


async def its_owner_is_revoked_as_it_is_pinned_elsewhere(world, workload):
    job, a, b, c = await _overdue_with_its_owner_away(world, workload)
    await asyncio.gather(b.revoke(a, successor=b), workload.edit(c, job, {"owner": c.peer}))


async def it_is_shared_as_it_is_pinned_elsewhere(world, workload):
    job, a, b, c = await _overdue_with_its_owner_away(world, workload)
    await asyncio.gather(workload.edit(b, job, {"failover": [b.peer]}), workload.edit(c, job, {"owner": c.peer}))
    await asyncio.sleep(20)
    await a.start()


async def two_devices_each_make_themselves_its_group(world, workload):
    a, b, c, *_ = world.machines

    async def regroup(machine):
        await machine.process.spawn(machine.act(devices.set_group, GROUP, devices.Group(members=[machine.peer])))

    await regroup(a)
    job = await workload.create(a, CALLER, {"owner": a.peer}, due_in_s=5)
    await workload.edit(a, job, {"owner": "any:" + GROUP})
    await asyncio.sleep(1)
    await a.stop()
    await asyncio.sleep(15)
    await asyncio.gather(regroup(b), regroup(c))
    await asyncio.sleep(20)
    await a.start()


@pytest.mark.parametrize("links", [["direct"], ["relay"]], ids="".join)
@pytest.mark.parametrize(
    "story",
    [
        two_devices_each_pin_it_to_themselves,
        its_owner_is_revoked_as_it_is_pinned_elsewhere,
        it_is_shared_as_it_is_pinned_elsewhere,
        two_devices_each_make_themselves_its_group,
    ],
)
def test_one_device_takes_a_fire_from_an_owner_that_is_away_when(story, links):
    outcome = simulate(14, on_one_clock(story), links)
    assert not outcome.problems, "\n".join([*outcome.history, *outcome.problems])
    assert sum(" RUNS " in line for line in outcome.history) == 1


@pytest.mark.limit("reassignment_seconds")
def test_an_event_that_waits_for_a_change_of_owner_to_settle_fires_when_it_has():
    async def story(world, workload):
        a, b, *_ = world.machines
        job = await workload.listen(a, {"owner": a.peer})
        await asyncio.sleep(1)
        await a.stop()
        await asyncio.sleep(15)
        await workload.edit(b, job, {"owner": b.peer})
        await workload.write_event(b)
        await asyncio.sleep(limits.reassignment_seconds - 0.5)
        assert not world.truth.starts
        await asyncio.sleep(2)
        assert len(world.truth.starts) == 1
        await a.start()

    outcome = simulate(14, on_one_clock(story), ["direct"])
    assert not outcome.problems, "\n".join([*outcome.history, *outcome.problems])


def _cut_from_the_relay(world, machine):
    world.network.cut[pair(machine.name, RELAY)] += 1
    machine.process.server.drop()


async def it_is_pinned_to_a_device_without_the_relay_as_another_bids(world, workload):
    a, b, c, *_ = world.machines
    a.step_s_min = 8
    _cut_from_the_relay(world, c)
    job = await workload.create(a, CALLER, {"owner": a.peer, "failover": [b.peer]}, due_in_s=2)
    await world.next_start()
    await workload.edit(c, job, {"owner": c.peer, "failover": []})


async def it_is_pinned_to_a_device_without_the_relay_that_has_heard_of_the_run(world, workload):
    a, b, c, *_ = world.machines
    a.step_s_min = 10
    _cut_from_the_relay(world, c)
    job = await workload.create(a, CALLER, {"owner": a.peer, "failover": [b.peer]}, due_in_s=2)
    await world.next_start()
    await asyncio.sleep(1)
    await workload.edit(c, job, {"owner": c.peer, "failover": []})


async def it_is_pinned_to_a_device_that_waits_for_the_relay_as_another_bids(world, workload):
    a, b, *_ = world.machines
    b.step_s_min = 8
    _cut_from_the_relay(world, a)
    job = await workload.create(a, CALLER, {"owner": a.peer, "failover": [b.peer]}, due_in_s=2)
    await asyncio.sleep(4)
    await world.next_start()
    await workload.edit(a, job, {"failover": []})


async def it_is_moved_as_its_owner_starts_it_without_the_relay(world, workload):
    a, b, c, *_ = world.machines
    c.step_s_min = 8
    _cut_from_the_relay(world, c)
    job = await workload.create(a, CALLER, {"owner": a.peer, "failover": [b.peer]}, due_in_s=10)
    await workload.edit(a, job, {"owner": c.peer, "failover": []})
    await asyncio.sleep(8)
    await world.next_start()
    await workload.edit(b, job, {"owner": b.peer})


@pytest.mark.parametrize(
    "story",
    [
        it_is_pinned_to_a_device_without_the_relay_as_another_bids,
        it_is_pinned_to_a_device_without_the_relay_that_has_heard_of_the_run,
        it_is_pinned_to_a_device_that_waits_for_the_relay_as_another_bids,
        it_is_moved_as_its_owner_starts_it_without_the_relay,
    ],
)
def test_a_fire_does_not_run_both_with_a_lease_and_without_when(story):
    async def told(world, workload):
        await asyncio.sleep(11)
        await story(world, workload)
        await asyncio.sleep(40)
        world.network.cut.clear()

    outcome = simulate(14, on_one_clock(told), ["direct", "relay"])
    assert not outcome.problems, "\n".join([*outcome.history, *outcome.problems])
    assert sum(" RUNS " in line for line in outcome.history) == 1


def test_a_once_that_waited_for_its_lease_runs_on_each_member_when_it_becomes_the_whole_groups():
    async def story(world, workload):
        a, b, c, *_ = world.machines
        await asyncio.sleep(11)
        job = await workload.create(a, CALLER, {"owner": a.peer, "failover": [b.peer]}, due_in_s=3)
        await asyncio.sleep(1)
        for machine in world.machines:
            _cut_from_the_relay(world, machine)
        await asyncio.sleep(10)
        await workload.edit(c, job, {"owner": f"all:{GROUP}", "failover": []})
        await asyncio.sleep(20)
        world.network.cut.clear()

    outcome = simulate(14, on_one_clock(story), ["direct", "relay"])
    assert not outcome.problems, "\n".join([*outcome.history, *outcome.problems])
