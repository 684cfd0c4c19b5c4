"""What really happened to machines and links, and so whether an occurrence was allowed a second run.

Nothing here asks a device whom it took for away. A second run is allowed only if the trigger could move between
devices, and its two runners were cut off from each other, or the relay lost its claims between the two; or if an old
copy of a home forgot the first. None of these excuses a device that woke beside a peer that knew better.

On an ordinary day the rule is stricter: only a device that goes away soon after it ran or called is ever repeated.
"""

import asyncio
import contextlib
import itertools
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.simulation.network import pair
from tests.simulation.relay import RELAY

_SAMPLE_S = 0.1
_OUTAGE_MIN_S = 3.5  # Less, with a dial that times out and a beat to wait for, is still under the 10 s of "away".
_RECOVERY_S = 30  # A handshake that was lost is waited for, and then comes a pause before the next dial.
_UNDER_WAY_S = 20  # No run takes longer, with its record's journey.


class Start(NamedTuple):
    time: float
    machine: str
    run: str
    occurrence: tuple
    """(trigger, time due or id of the event or request, member). No trigger is given the same time twice."""
    wall: float


class Call(NamedTuple):
    """An outside effect, or a notice to a phone."""

    time: float
    machine: str
    run: str
    occurrence: tuple


class _Sample(NamedTuple):
    time: float
    dials: set
    """Each (caller, listener) that are both awake, with a path that loses nothing."""
    jumbled: set


class Truth:
    def __init__(self, world):
        self._world, self._samples, self._woke = world, [], {}
        self.starts = defaultdict(list)
        self.occurrences, self.replays = {}, []
        """By run; and the starts of what the runner knew to have run before the trigger passed to or from `all:`."""
        self.movable = set()
        """Triggers that have had a second owner, a failover list or one of a group."""
        self.revoked, self.restored = {}, defaultdict(list)
        self.heard_at = {}
        """By device and trigger: when the trigger first reached it."""
        self.calm = False
        """No device is ever stopped or cut off, so nothing may be missed."""
        self.ordinary = False
        """Only what `roaming` does ever happens."""
        self.calls, self.cancelled = [], {}
        self._told_by, self._absences = {}, defaultdict(list)

    async def keep_sampling(self):
        world, network = self._world, self._world.network
        while True:
            awake = [machine.name for machine in world.members if machine.awake]
            pairs = [*itertools.permutations(awake, 2), *((name, RELAY) for name in awake if world.relay)]
            dials = {(a, b) for a, b in pairs if network.can_dial(a, b) and not network.lossy[pair(a, b)]}
            self._samples.append(_Sample(world.loop.now, dials, set(+network.jumbled)))
            await asyncio.sleep(_SAMPLE_S)

    def woke(self, name):
        """From a start, or from a suspend so long that it may have been replaced."""
        self._woke[name] = self._world.loop.now

    @contextlib.contextmanager
    def absent(self, name):
        self._absences[name].append(span := [self._world.loop.now, float("inf")])
        yield
        span[1] = self._world.loop.now

    def started(self, start):
        self.occurrences[start.run] = (*which, member) = start.occurrence
        runner = next(machine for machine in self._world.machines if machine.name == start.machine)
        if any(known == which and bool(by) != bool(member) for *known, by in runner.witnessed.spent_since):
            self.replays.append(start)
        if self.starts[start.occurrence]:
            self._told_by[start] = self._informed_neighbour(start)
        self.starts[start.occurrence].append(start)

    def is_lost(self, start):
        """Its journal went with a revoked device, or under an old copy."""
        return start.machine in self.revoked or any(at > start.time for at in self.restored[start.machine])

    def second_runs(self):
        """Each (first, second, why that is allowed or None)."""
        pairs = (both for starts in self.starts.values() for both in itertools.combinations(starts, 2))
        return [(first, second, self._excuse(first, second)) for first, second in pairs]

    def second_calls(self):
        """The same. Outside an ordinary day a call is as good as its run, which `second_runs` judges."""
        by_occurrence = defaultdict(list)
        for call in self.calls:
            by_occurrence[call.occurrence].append(call)
        for calls in by_occurrence.values():
            for first, second in itertools.combinations(calls, 2):
                is_restored = any(first.time < time < second.time for time in self.restored[first.machine])
                excuse = self._went_away(first) if self.ordinary else "a second run"
                yield first, second, excuse if first.run != second.run or is_restored else None

    def stale_runs(self):
        """Those whose trigger had been cancelled while their machine was away."""
        return [
            start
            for (trigger_id, *_), starts in self.starts.items()
            for start in starts
            if (at := self.cancelled.get(trigger_id))
            and any(left < at < back for left, back in self._absences[start.machine])
            and start.time > at
        ]

    def _went_away(self, first):
        soon = any(-1 < left - first.time < _UNDER_WAY_S for left, _ in self._absences[first.machine])
        return "went away" if soon else None

    def _excuse(self, first, second):
        if self._told_by[second]:
            return None
        if self.ordinary:
            return self._went_away(first)
        if any(first.time < time < second.time for time in self.restored[first.machine]):
            return "restored"
        moves = first.occurrence[0] in self.movable or any(time <= second.time for time in self.revoked.values())
        if first.machine == second.machine or first.occurrence[2] or not moves:
            return None
        if any(self.revoked.get(start.machine, second.time) < second.time for start in (first, second)):
            return "revoked"
        if self._world.relay and any(first.time - 1 < at < second.time for at in self._world.relay.forgot_at):
            return "claim forgotten"
        moments = [*range(int(first.time) + 1, int(second.time) + 1), first.time, second.time]
        return "cut off" if any(not self._joined(first.machine, second.machine, at) for at in moments) else None

    def _informed_neighbour(self, start):
        """A peer that knew the occurrence to be spent when the runner woke, and that it could dial ever since."""
        woke = self._woke[start.machine]
        since = [sample for sample in self._samples if sample.time > woke + _SAMPLE_S]
        for peer in self._world.members:
            path = (start.machine, peer.name)
            knew = peer.witnessed.spent_since.get(start.occurrence, woke) < woke and self._woke[peer.name] < woke
            if knew and all(path in sample.dials and pair(*path) not in sample.jumbled for sample in since):
                return peer.name
        return None

    def _joined(self, a, b, at):
        """By links that have had no outage worth the name lately."""
        recent = [sample for sample in self._samples if at - _RECOVERY_S <= sample.time <= at]
        up = Counter(link for sample in recent for link in {pair(*path) for path in sample.dials})
        sound = [link for link, count in up.items() if (len(recent) - count) * _SAMPLE_S < _OUTAGE_MIN_S]
        reached = {a}
        for _ in self._world.machines:
            reached |= {name for link in sound if reached.intersection(link) for name in link}
        return b in reached
