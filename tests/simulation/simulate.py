"""One seed, from pairing to verdict: real devices work through a spell of faults, heal, and are checked."""

import asyncio
import contextlib
import logging
import random
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.simulation import checks
from tests.simulation.loop import VirtualLoop
from tests.simulation.seeding import seeded
from tests.simulation.weather import links_of, weather_of
from tests.simulation.workload import Workload
from tests.simulation.world import World

_FAULTS_S, _ACTION_EVERY_S = 25, 0.8
_HEALING_S_MAX = 150  # A sleep that began on a clock set far ahead ends late.
_LOOK_EVERY_S = 5
_QUIET_S = 12  # Long enough for anyone to be taken for away.


class Outcome(NamedTuple):
    seed: int
    problems: list
    history: list
    digest: str
    """Of the history, and of every commit on every device."""
    counts: Counter

    @property
    def report(self):
        setting = ", ".join([weather_of(self.seed).name, *links_of(self.seed)])
        heading = f"Seed {self.seed} ({setting}) failed. Rerun it: make simulate SEED={self.seed}"
        return "\n  ".join([heading, *self.problems[:8]])


def simulate(seed, story=None, links=None):
    """`story(world, workload)` takes the place of the seed's own faults and actions, and `links` of its own."""
    loop, weather = VirtualLoop(), weather_of(seed)
    with tempfile.TemporaryDirectory(prefix="tickwell-simulation-") as folder, seeded(seed):
        world = World(loop, random.Random(seed), Path(folder), links or links_of(seed), weather.skews_s)
        with _errors_as_problems(world):
            try:
                loop.run(_live(world, story or partial(_at_random, weather)), seconds_max=1_000)
            except Exception:
                logging.getLogger("simulation").exception("it did not finish")
    counts = Counter(f"second runs ({excuse})" for _, _, excuse in world.truth.second_runs() if excuse)
    counts += Counter(f"second calls ({excuse})" for _, _, excuse in world.truth.second_calls() if excuse)
    counts["outside calls"] = len(world.truth.calls)
    counts["occurrences"] = len(world.truth.starts)
    counts["occurrences for events and requests"] = sum(isinstance(due, str) for _, due, _ in world.truth.starts)
    return Outcome(seed, list(dict.fromkeys(world.problems)), world.history, world.digest.hexdigest(), counts)


async def _live(world, story):
    try:
        await world.pair()
        await asyncio.sleep(1)
        await (workload := Workload(world)).prepare()
        await asyncio.sleep(1)
        for machine in world.machines:
            machine.back_up()
        world.spawn(world.truth.keep_sampling())
        await story(world, workload)
        await _settle(world, workload)
    finally:
        await world.close()


async def on_an_ordinary_day(episodes, actions, world, workload):
    world.truth.ordinary = True
    await workload.add_phone()
    await asyncio.sleep(_QUIET_S)
    for episode in episodes:
        await asyncio.gather(episode(world, workload), _now_and_then(world, 4, actions, workload.act))
        await asyncio.sleep(2 * _QUIET_S)


async def _at_random(weather, world, workload):
    if weather.name == "ordinary":
        return await on_an_ordinary_day(world.rng.sample(list(weather.faults), 2), weather.actions, world, workload)
    faults, world.truth.calm = [], weather.name == "calm"
    world.released = {machine.name for machine in world.machines if world.rng.random() < 0.15}
    weights = weather.faults | (weather.relay_faults if world.relay else {})
    await asyncio.gather(
        _now_and_then(world, weather.fault_every_s, weights, lambda f: faults.append(world.spawn(f(world)))),
        _now_and_then(world, _ACTION_EVERY_S, weather.actions, workload.act),
    )
    await asyncio.gather(*faults)
    return None


async def _now_and_then(world, every_s, weights, begin):
    end = world.loop.now + _FAULTS_S
    while world.loop.now + (pause := world.rng.expovariate(1 / every_s)) < end:
        await asyncio.sleep(pause)
        begin(world.rng.choices(list(weights), list(weights.values()))[0])


async def _settle(world, workload):
    """Nothing is restarted or nudged: the devices must find their own way back."""
    world.note("every fault has ended")
    deadline = world.loop.now + _HEALING_S_MAX
    while True:
        await asyncio.sleep(_LOOK_EVERY_S)
        if await checks.of_state(world, workload) and world.loop.now <= deadline:
            continue
        await asyncio.sleep(_QUIET_S)
        problems = await checks.of_state(world, workload)
        # A fire that waited for its lease may have begun in the quiet, and be asleep. It must still end in time.
        is_asleep = problems and all("is left as sleeping" in each for each in problems)
        if not is_asleep or world.loop.now > deadline:
            break
    world.problems += [*problems, *checks.of_runs(world)]


@contextlib.contextmanager
def _errors_as_problems(world):
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: world.problems.append(f"logged error: {handler.format(record)}")
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
