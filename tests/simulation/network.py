"""A network in memory. An address is a machine's name."""

import asyncio
import secrets
from collections import Counter

from tickwell_spaces.sync.transport import LinkDown

_DIAL_TIMEOUT_S = 3
_FAR_S = 0.35
_PACKET_BYTES = 4_000


def pair(a, b):
    return (a, b) if a < b else (b, a)


class Network:
    """Holds the links and their faults. Faults are counted, so that they can overlap."""

    def __init__(self, loop, rng):
        self.loop, self.rng = loop, rng
        self.cut, self.lossy, self.jumbled = Counter(), Counter(), Counter()
        """By pair: every frame vanishes; some do; they are repeated and overtake each other."""
        self.barred = Counter()
        """By (caller, listener): no new link."""
        self.far = Counter()
        """By pair: the round trip is 700 ms."""
        self.bytes_per_s = {}
        """By machine, for each of its direct links."""
        self.listeners, self.links = {}, []

    def can_dial(self, caller, listener):
        return not self.cut[pair(caller, listener)] and not self.barred[caller, listener]

    def reset(self, between):
        """Breaks the links of a pair, so that both ends notice."""
        for link in [link for link in self.links if link.between == between]:
            link.drop()

    def silence(self, name):
        """Makes this machine's present links carry nothing more, and tells neither end."""
        for link in self.links:
            link.is_silent |= name in link.between

    def latency(self, between=None):
        return self.rng.uniform(0.001, 0.06) + _FAR_S * bool(self.far[between])


class MemoryLink:
    def __init__(self, process, between, peer, address):
        self.process, self.between, self.peer, self.address = process, between, peer, address
        self.is_silent, self.received_bytes = False, 0
        self.protocol = 1 if set(between) & process.world.released else 2
        self.far, self._network = None, process.world.network
        self._inbox, self._down, self._last_arrival = asyncio.Queue(), False, 0
        self._network.links.append(self)

    async def send(self, frame):
        if self._down:
            raise LinkDown
        network, rng = self._network, self._network.rng
        if self.process.crashed or (network.lossy[self.between] and rng.random() < 0.25):
            return
        if network.jumbled[self.between]:
            for _ in range(rng.choice([1, 1, 2, 3])):
                self._carry(network.latency() + rng.choice([0, rng.random()]), self.far._arrive, frame)
        elif speeds := [network.bytes_per_s[name] for name in self.between if name in network.bytes_per_s]:
            for start in range(0, len(frame), _PACKET_BYTES):
                size = min(len(frame) - start, _PACKET_BYTES)
                self._carry(self._in_order() + size / speeds[0], self.far._count, size)
            self._carry(self._in_order(), self.far._arrive, frame)
        else:
            self._carry(self._in_order(), self.far._arrive, frame)

    async def receive(self):
        if (frame := await self._inbox.get()) is None:
            self._inbox.put_nowait(None)
            raise LinkDown
        return frame

    async def close(self):
        if not self._down and not self.process.crashed:
            self.hang_up()
        self.drop()

    def hang_up(self):
        self._carry(self._in_order(), self.far.drop)

    def drop(self):
        if not self._down:
            self._down = True
            self._inbox.put_nowait(None)
            self._network.links.remove(self)

    def _count(self, size):
        self.received_bytes += size

    def _arrive(self, frame):
        if not self._down:
            self._count(len(frame))
            self._inbox.put_nowait(frame)
        elif self.process.machine.awake:
            self.hang_up()

    def _in_order(self):
        return max(self._network.latency(self.between), self._last_arrival - self._network.loop.now + 1e-5)

    def _carry(self, seconds, deliver, *args):
        loop = self._network.loop
        if not self._network.cut[self.between] and not self.is_silent:
            self._last_arrival = max(self._last_arrival, loop.now + seconds)
            loop.call_outside(seconds, deliver, *args)


class MemoryTransport:
    def __init__(self, process, peer):
        self.credential = secrets.token_bytes(8)
        self._process, self._peer, self._name = process, peer, process.machine.name
        self._network, self._trusted, self._accept = process.world.network, {}, None

    def trust(self, peer, credential):
        self._trusted[peer] = credential

    async def listen(self, accept, before):
        if not self._process.crashed:
            self._accept, self._network.listeners[self._name] = accept, self
        return [self._name]

    async def dial(self, peer, addresses, as_stranger):
        network, address = self._network, addresses[0]
        await asyncio.sleep(6 * network.latency(pair(self._name, address)))  # TCP, TLS and the upgrade.
        far = network.listeners.get(address)
        if self._process.crashed or not network.can_dial(self._name, address) or (far and far._asleep):
            await asyncio.sleep(_DIAL_TIMEOUT_S)
            raise LinkDown
        if not far or far._peer != peer or not (as_stranger or far._trusted.get(self._peer) == self.credential):
            raise LinkDown
        ours = MemoryLink(self._process, pair(self._name, address), peer, address)
        theirs = MemoryLink(far._process, ours.between, None if as_stranger else self._peer, None)
        ours.far, theirs.far = theirs, ours
        far._process.spawn(far._accept(theirs))
        return ours

    async def close(self):
        if self._network.listeners.get(self._name) is self:
            del self._network.listeners[self._name]

    @property
    def _asleep(self):
        return self._process.machine.timeline.frozen
