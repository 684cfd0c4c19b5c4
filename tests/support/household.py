"""Several devices in the test's process, on one fake clock, syncing over TLS on loopback."""

import json
from dataclasses import replace

from tests.support.clock import FakeClock
from tests.support.ports import Port
from tests.support.rest import at_rest
from tests.support.rig import Rig
from tests.support.waiting import NotYet, until
from tickwell.admin import joining
from tickwell.device import DeviceOptions
from tickwell.home import Home
from tickwell.operations import devices
from tickwell_spaces.sync import roster
from tickwell_spaces.sync.timers import BEAT_S
from tickwell_spaces.sync.transport import Address

LOOPBACK = DeviceOptions(sync_listen=Address("127.0.0.1", 0))
_ROWS = "SELECT space, object, name, id, doc FROM records JOIN datasets USING (dataset)"


class Household:
    def __init__(self, folder):
        self.clock, self.running, self._folder = FakeClock(), [], folder
        self._reserved = []

    async def add(self, name, active=False):
        """The first founds the account, and each other joins through the first that is running."""
        rig = Rig(Home(self._folder / name), self.clock, LOOPBACK)
        if self.running:
            invite, _ = await self.running[0].device.mesh.invite()
            assert (await joining.join(rig.home, invite, name, active, clock=self.clock)).complete
        await self.start(rig)
        await rig.act(devices.rename_device, rig.peer, devices.Rename(name=name))
        await self.settle()
        return rig

    async def start(self, rig):
        if not rig.options.sync_listen.port:  # It keeps one, so that others find it after a restart.
            self._reserved.append(port := Port())
            rig.options = replace(rig.options, sync_listen=Address("127.0.0.1", port.number))
        self.running.append(await rig.start())
        await self.settle()

    async def stop(self, rig):
        self.running.remove(rig)
        await rig.stop()

    async def close(self):
        for rig in list(self.running):
            await self.stop(rig)
        for port in self._reserved:
            port.close()

    async def settle(self):
        """Return when the running members have heard from each other, hold the same records, and have nothing to do."""
        __tracebackhide__ = True
        await until(self._is_settled, every_s=0.0005)

    async def advance(self, seconds):
        """A second at a time, so that heartbeats keep up."""
        for rig in self.running:
            await until(rig.has_no_run_under_way, every_s=0.0005)
        for _ in range(seconds):
            await self.clock.advance(1)
            await self.settle()

    async def _is_settled(self):
        if not (resting := await at_rest()):
            return resting
        first = await self.running[0].device.store.read(_members)
        members = [rig for rig in self.running if not first or rig.peer in first]
        copies = [await rig.device.store.read(_contents) for rig in members]
        for rig, copy in zip(members, copies, strict=True):
            if copy != copies[0]:
                differing = [place for place in copy | copies[0] if copy.get(place) != copies[0].get(place)]
                return NotYet(f"{rig} and {members[0]} differ in {len(differing)} records, such as {differing[0]}.")
            heard = rig.device.mesh.presence.hearsay()
            if silent := [other for other in members if other is not rig and heard.get(other.peer, 9) > BEAT_S]:
                return NotYet(f"{rig} has had no fresh heartbeat from {silent}.")
            if not rig.idle:
                return rig.idle
        return await at_rest()


def _members(snapshot):
    return roster.load(snapshot).devices


def _contents(snapshot):
    return {tuple(place): json.loads(doc) for *place, doc in snapshot.sql.execute(_ROWS)}
