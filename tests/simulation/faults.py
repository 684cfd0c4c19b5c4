"""What goes wrong. Each fault is a coroutine that does its harm, waits, and undoes what can be undone."""

import asyncio
import contextlib
import itertools

from tests.simulation.network import pair
from tests.simulation.relay import RELAY

_LONG_SLEEP_S = 10


async def partition(world):
    names = _shuffled(world)
    count = world.rng.randint(1, len(names) - 1)
    await _hold(world, "cut", [pair(a, b) for a in names[:count] for b in names[count:]], world.rng.random() < 0.5)


async def chain(world):
    """Only neighbours are linked, so records and heartbeats must be forwarded."""
    names = _shuffled(world)
    apart = [pair(a, b) for place, a in enumerate(names) for b in names[place + 2 :]]
    await _hold(world, "cut", apart, world.rng.random() < 0.5)


async def one_way(world):
    """Nobody can dial one machine, as behind a NAT.

    With every machine hidden and no relay, all are cut off, and may rightly miss a fire. Calm weather rules that out.
    """
    hidden, *others = _shuffled(world)
    if world.truth.calm and not world.relay and not any(world.network.can_dial(hidden, other) for other in others):
        return
    await _hold(world, "barred", [(other, hidden) for other in others], reset=True)


async def lose_frames(world):
    await _hold(world, "lossy", _some_pairs(world), reset=False)


async def jumble_frames(world):
    await _hold(world, "jumbled", _some_pairs(world), reset=False)


async def cut_relay(world):
    """From some machines, or from all."""
    await _hold(world, "cut", _some_relay_links(world), reset=False)


async def lose_relayed(world):
    await _hold(world, "lossy", _some_relay_links(world), reset=False)


async def wipe_relay(world):
    world.note("the relay is wiped")
    world.relay.roll_back(world.relay.last)


async def roll_back_relay(world):
    world.note(f"the relay loses its last {(count := world.rng.randint(1, 30))} entries")
    world.relay.roll_back(count)


async def expire_relay(world):
    world.note(f"all but the relay's last {(kept := world.rng.choice([0, 3, 20]))} entries expire")
    world.relay.expire(max(len(world.relay.entries) - kept, 0))


async def step_clock(world):
    machine, rng = world.rng.choice(world.machines), world.rng
    step = rng.choice([-1, 1]) * rng.choice([rng.uniform(1, 8), rng.uniform(8, 60)])
    for seconds in (step, -step):
        world.note(f"{machine.name} steps its clock by {seconds:.1f} s")
        machine.clock.error += seconds
        await asyncio.sleep(rng.uniform(0.5, 15))


async def suspend(world, brief=False):
    async with _victim(world) as machine:
        for _ in range(0 if not machine else 1 if brief else world.rng.choice([1, 1, 2])):
            await sleep(machine, _outage(world, brief), offline=not brief and world.rng.random() < 0.7)
            await asyncio.sleep(world.rng.uniform(0, 6))  # It may sleep again while it is still catching up.


async def sleep(machine, seconds, offline):
    """What is sent to it meanwhile is lost if it is offline. Otherwise that waits for it."""
    world = machine.world
    world.note(f"{machine.name} sleeps for {seconds:.1f} s{', offline' * offline}")
    cut = [pair(machine.name, other.name) for other in world.machines if offline and other is not machine]
    cut += [pair(machine.name, RELAY)] * offline
    world.network.cut.update(cut)
    machine.timeline.freeze()
    await asyncio.sleep(seconds)
    machine.timeline.thaw()
    world.network.cut.subtract(cut)
    if seconds > _LONG_SLEEP_S:
        world.truth.woke(machine.name)


async def crash(world, brief=False):
    async with _victim(world) as machine:
        if machine:
            how = world.rng.choice(["is killed", "loses power", "is stopped"])
            world.note(f"{machine.name} {how}")
            await (machine.stop() if how == "is stopped" else machine.crash(peers_notice=how == "is killed"))
            await _start_after(machine, _outage(world, brief))


async def restore(world):
    async with _victim(world) as machine:
        if machine:
            await machine.overwrite()
            await _start_after(machine, _outage(world, brief=world.rng.random() < 0.5))


async def back_up(world):
    for machine in world.machines:
        if machine.device and world.rng.random() < 0.5:
            world.note(f"{machine.name} is copied")
            machine.back_up()


async def revoke(world):
    """At most one. The revoked device is left running."""
    async with _victim(world) as removed, _taking(world.rng.choice(world.machines)) as machine:
        if removed and machine and not world.truth.revoked:
            await machine.revoke(removed, world.rng.choice([other for other in world.machines if other is not removed]))


async def nap(world):
    await suspend(world, brief=True)


async def blink(world):
    await crash(world, brief=True)


async def _hold(world, kind, keys, reset):
    counter, seconds = getattr(world.network, kind), world.rng.uniform(4, 25)
    world.note(f"{kind} for {seconds:.1f} s{', with resets' * reset}: {' '.join(map(''.join, keys))}")
    counter.update(keys)
    for key in keys if reset else ():
        world.network.reset(pair(*key))
    await asyncio.sleep(seconds)
    counter.subtract(keys)


@contextlib.asynccontextmanager
async def _victim(world):
    """A machine that no other fault has, or None. Often it is one that has just begun a run."""
    machine = world.rng.choice(world.machines)
    if world.rng.random() < 0.5:
        machine = (await world.next_start())[1] or machine
        await asyncio.sleep(world.rng.random() * world.rng.choice([0.003, 0.5, 2]))
    async with _taking(machine) as taken:
        yield taken


@contextlib.asynccontextmanager
async def _taking(machine):
    if machine.taken:
        yield None
        return
    machine.taken = True
    yield machine
    machine.taken = False


async def _start_after(machine, seconds):
    await asyncio.sleep(seconds)
    machine.world.note(f"{machine.name} starts")
    await machine.start()


def _outage(world, brief):
    return world.rng.uniform(0.1, 1.2) if brief else world.rng.uniform(2, 25)


def _shuffled(world):
    return world.rng.sample([machine.name for machine in world.machines], len(world.machines))


def _some_relay_links(world):
    return [pair(name, RELAY) for name in _shuffled(world)[: world.rng.randint(1, len(world.machines))]]


def _some_pairs(world):
    pairs = list(itertools.combinations([machine.name for machine in world.machines], 2))
    return world.rng.sample(pairs, world.rng.randint(1, len(pairs)))
