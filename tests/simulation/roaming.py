"""What happens to a laptop and a server on an ordinary day, one thing at a time.

Only one machine is ever absent, and it has a network again within seconds of coming back. So nothing here excuses a
device for repeating what another did, or for running what was cancelled while it was away.
"""

import asyncio
import contextlib

from tests.simulation.network import pair
from tests.simulation.options import QUERY_S
from tests.simulation.relay import RELAY
from tests.simulation.workload import CALLER, NOTES
from tickwell.records import datasets
from tickwell_spaces.query import Query

_SLOW_BYTES_PER_S = 8_000
_SYNC_S_MAX = 120
_FAILOVER_S_MAX = 30


async def change_network(world, workload):
    """Its links go silent with no reset, and new ones work at once."""
    laptop, _ = await _jobs_both_ways(world, workload, 3, 9, 12, 16)
    world.note(f"{laptop.name} changes network")
    world.network.silence(laptop.name)
    with _counted(world.network.cut, [pair(laptop.name, RELAY)]):
        await asyncio.sleep(4)
    await asyncio.sleep(16)


async def wake_before_the_network(world, workload):
    async with _absence(world, workload) as laptop:
        await _sleep(laptop, offline_after_s=world.rng.uniform(1, 12))


async def wake_far_away(world, workload):
    """The round trip is 700 ms."""
    async with _absence(world, workload) as laptop:
        with _counted(world.network.far, _links_of(laptop)):
            await _sleep(laptop)
            await asyncio.sleep(15)


async def restart_and_wait_to_be_dialled(world, workload):
    async with _absence(world, workload) as server:
        with _counted(world.network.barred, [(server.name, other.name) for other in world.machines]):
            await _stop(server, world.rng.choice([25, 300]))
            await asyncio.sleep(31)


async def come_back_to_a_backlog(world, workload):
    async with _absence(world, workload, backlog_bytes=400_000) as laptop:
        with _slow(laptop):
            await _stop(laptop, 25)
            await _until_synced(world, laptop)


async def sync_over_a_slow_link(world, workload):
    laptop, server = await _jobs_both_ways(world, workload, 12, 18)
    with _slow(laptop):
        await workload.write_history(server, 250_000)
        await _until_synced(world, laptop)


async def ask_slow_queries(world, workload):
    async def query():
        QUERY_S.set(19)
        await owner.device.store.query(datasets.on_anchor(world.space, NOTES), Query())

    owner, _ = await _jobs_both_ways(world, workload, 13, 16)
    world.note(f"{owner.name} answers three slow queries")
    queries = [owner.process.spawn(query()) for _ in range(3)]
    await asyncio.sleep(0.5)
    await workload.write_note(owner)
    await asyncio.gather(*queries)


async def fill_the_disk(world, workload):
    owner, other = world.rng.sample(world.machines, 2)
    job = await workload.create(other, CALLER, {"owner": owner.peer, "failover": [other.peer]}, 5)
    await asyncio.sleep(1)
    world.note(f"the disk of {owner.name} is full")
    with world.truth.absent(owner.name):
        owner.is_disk_full = True
        await workload.write_note(other)
        await asyncio.sleep(_FAILOVER_S_MAX)
        if not any(call.occurrence[0] == job for call in world.truth.calls):
            world.problems.append(f"no failover: {job} waits for {owner.name}, whose disk is full")
        owner.is_disk_full = False


EPISODES = [
    change_network,
    wake_before_the_network,
    wake_far_away,
    restart_and_wait_to_be_dialled,
    come_back_to_a_backlog,
    sync_over_a_slow_link,
    ask_slow_queries,
    fill_the_disk,
]


async def _jobs_both_ways(world, workload, *after_s):
    """Two machines, each with jobs that would fail over to the other."""
    machines = world.rng.sample(world.machines, 2)
    for owner, other in (machines, machines[::-1]):
        for seconds in after_s:
            terms = {"owner": owner.peer, "failover": [other.peer]}
            await workload.create(owner, CALLER, terms, seconds)
    await asyncio.sleep(1)
    return machines


@contextlib.asynccontextmanager
async def _absence(world, workload, backlog_bytes=0):
    """A machine to take away. One of its jobs fails over meanwhile, and another is cancelled."""

    async def meanwhile():
        await asyncio.sleep(1)
        await workload.write_history(other, backlog_bytes)
        await workload.cancel(other, cancelled)

    absent, other = world.rng.sample(world.machines, 2)
    await workload.create(other, CALLER, {"owner": absent.peer, "failover": [other.peer]}, due_in_s=6)
    cancelled = await workload.create(other, CALLER, {"owner": absent.peer}, due_in_s=6)
    await asyncio.sleep(1)
    if world.rng.random() < 0.3:  # It goes with a run under way.
        await workload.create(absent, CALLER, {"owner": absent.peer, "failover": [other.peer]}, due_in_s=-2)
        await asyncio.sleep(world.rng.random())
    editing = world.spawn(meanwhile())
    yield absent
    await editing


async def _sleep(machine, offline_after_s=0):
    world = machine.world
    world.note(f"{machine.name} sleeps, and has a network {offline_after_s:.1f} s after it wakes")
    world.network.silence(machine.name)
    with world.truth.absent(machine.name), _counted(world.network.cut, _links_of(machine)):
        machine.timeline.freeze()
        await asyncio.sleep(25)
        machine.timeline.thaw()
        world.truth.woke(machine.name)
        await asyncio.sleep(offline_after_s)


async def _stop(machine, seconds):
    machine.world.note(f"{machine.name} is stopped for {seconds} s")
    with machine.world.truth.absent(machine.name):
        await machine.stop()
        await asyncio.sleep(seconds)
    await machine.start()


async def _until_synced(world, machine):
    deadline = world.loop.now + _SYNC_S_MAX
    history = {key for each in world.machines for key in each.witnessed.records if key[0].name == NOTES}
    while not history <= machine.witnessed.records.keys():
        if world.loop.now > deadline:
            world.problems.append(f"stalled sync: {machine.name} gets nothing over its slow link")
            return
        await asyncio.sleep(1)


@contextlib.contextmanager
def _slow(machine):
    machine.world.note(f"the links of {machine.name} carry 64 kbit/s")
    machine.world.network.bytes_per_s[machine.name] = _SLOW_BYTES_PER_S
    yield
    del machine.world.network.bytes_per_s[machine.name]


@contextlib.contextmanager
def _counted(counter, keys):
    counter.update(keys)
    yield
    counter.subtract(keys)


def _links_of(machine):
    return [pair(machine.name, name) for name in (RELAY, *(other.name for other in machine.world.machines))]
