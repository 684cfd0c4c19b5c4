"""Histories of claims, where the relay is the only link. No winner vanishes, so nothing may run twice."""

import asyncio

import pytest

from tests.simulation.network import pair
from tests.simulation.relay import RELAY
from tests.simulation.simulate import simulate
from tests.simulation.workload import REMIND


async def the_relay_is_down_for_long_in_mid_run(world, workload):
    a, b, *_ = world.machines
    a.step_s_min = 15
    await workload.create(a, REMIND, {"owner": a.peer, "failover": [b.peer]}, due_in_s=1)
    await asyncio.sleep(3)
    for machine in world.machines:
        world.network.cut[pair(machine.name, RELAY)] += 1
        machine.process.server.drop()
    await asyncio.sleep(13)
    for machine in reversed(world.machines):
        world.network.cut[pair(machine.name, RELAY)] -= 1
        await asyncio.sleep(1.5)


async def a_trigger_is_shared_or_pinned_in_mid_run(world, workload):
    a, b, c, *_ = world.machines
    a.step_s_min = 4
    pinned = await workload.create(a, REMIND, {"owner": a.peer}, due_in_s=1)
    shared = await workload.create(a, REMIND, {"owner": b.peer}, due_in_s=2)
    await workload.edit(a, shared, {"owner": a.peer, "failover": [c.peer]})
    await asyncio.sleep(3)
    await workload.edit(a, pinned, {"owner": b.peer, "failover": [c.peer]})
    await workload.edit(a, shared, {"owner": b.peer, "failover": []})


@pytest.mark.parametrize("story", [the_relay_is_down_for_long_in_mid_run, a_trigger_is_shared_or_pinned_in_mid_run])
def test_nothing_runs_twice_when(story):
    def on_one_clock(world, workload):
        for machine in world.machines:
            machine.clock.error = world.machines[0].clock.error
        return story(world, workload)

    outcome = simulate(14, on_one_clock)
    assert not outcome.problems, "\n".join(outcome.history)
    assert sum(" RUNS " in line for line in outcome.history) == outcome.counts["occurrences"] > 0
